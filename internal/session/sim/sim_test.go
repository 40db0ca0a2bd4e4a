package sim

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	seed  = flag.Uint64("seed", 0, "replay this seed alone, with its trace")
	runs  = flag.Uint64("runs", 0, "how many seeds to try")
	first = flag.Uint64("first", 1, "the first seed to try")
)

// scaled is n, or a tenth of it under the race detector.
func scaled(n uint64) uint64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return n / 10
	}
	return n
}

func TestPromises(t *testing.T) {
	if *seed != 0 {
		r := randomRun(*seed)
		r.trace = t.Output()
		if err := r.finish(); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	n, cores := *runs, uint64(runtime.GOMAXPROCS(0))
	if n == 0 {
		n = scaled(3000)
	}
	var wg sync.WaitGroup
	for core := range cores {
		wg.Go(func() {
			for s := *first + core; s < *first+n && !t.Failed(); s += cores {
				if err := randomRun(s).finish(); err != nil {
					t.Errorf("%v\nreplay it: go test ./internal/session/sim -run Promises -v -seed %d", err, s)
				}
			}
		})
	}
	wg.Wait()
}

func TestASeedReplaysTheSame(t *testing.T) {
	for s := range uint64(20) {
		var traces [2]strings.Builder
		for i := range traces {
			r := randomRun(s)
			r.trace = &traces[i]
			fmt.Fprintln(r.trace, r.finish())
		}
		if traces[0].String() != traces[1].String() {
			t.Errorf("seed %d gives two traces", s)
		}
	}
}

// bug is a fault of the code around the keeper, planted to show that the checks would notice.
type bug string

const (
	carryLate          bug = "acknowledging before carrying out"
	appendBlindly      bug = "appending with no compare-and-set"
	trustCache         bug = "trusting a cached state"
	assumeOrder        bug = "assuming that messages come in order"
	acknowledgeFailure bug = "acknowledging after an error"
	ignoreClaims       bug = "running a call with no claim"
	forgetTimers       bug = "setting no timers"
)

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, b := range []bug{carryLate, appendBlindly, trustCache, assumeOrder, acknowledgeFailure, ignoreClaims, forgetTimers} {
		t.Run(string(b), func(t *testing.T) {
			for s := range uint64(1000) {
				r := randomRun(s)
				r.bug, r.thorough = b, false // so that a promise has to break, not just a replay
				if err := r.finish(); err != nil && strings.HasPrefix(err.Error(), "promise") {
					t.Logf("seed %d: %v", s, err)
					return
				}
			}
			t.Error("no seed breaks a promise")
		})
	}
}
