package launch

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The garbage that may pile up between collections is as much as the live heap, within these bounds.
const leastHeadroom, mostHeadroom = 24 << 20, 32 << 20

// paceGC keeps a small heap from being collected all the time, and a large one from doubling.
// A worker's heap is large only while thousands of turns wait for the model, when it has time to
// spare. GOGC overrides this.
func paceGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	// Go collects at no less than 4 MB times the percentage, so a smaller heap counts as that.
	live := max(scanned[0].Value.Uint64()+scanned[1].Value.Uint64(), 4<<20)
	headroom := min(max(live, leastHeadroom), mostHeadroom)
	debug.SetGCPercent(int(max(100*headroom/live, 15)))
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceGC() }, struct{}{}) // runs after the next collection
}
