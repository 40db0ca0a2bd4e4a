package bus_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/wire"
)

func TestBatchedWritesGetTheirOwnSequencesAndConflicts(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.New(t), t.Context()
	b.GroupWrites(true)
	const sessions, each = 200, 5
	var writers sync.WaitGroup
	var conflicts atomic.Int32
	for s := range sessions {
		writers.Go(func() {
			subject, last := bus.Journal.Of(wire.Session{App: "a", ID: fmt.Sprint(s)}), uint64(0)
			for i := range each {
				if s%50 == 0 && i == each-1 {
					if _, err := b.Journal.Swap(ctx, subject, last+1, []byte("stale")); errors.Is(err, bus.ErrConflict) {
						conflicts.Add(1)
					}
				}
				var err error
				if last, err = b.Journal.Swap(ctx, subject, last, fmt.Append(nil, s, i)); err != nil {
					t.Errorf("write %d of session %d: %v", i, s, err)
					return
				}
			}
		})
	}
	writers.Wait()
	stored, batched := 0, 0
	for m, err := range b.Journal.Walk(ctx, ">", 0) {
		must(t, err)
		if stored++; m.Header.Get("Nats-Batch-Id") != "" {
			batched++
		}
	}
	if stored != sessions*each || batched == 0 || conflicts.Load() != sessions/50 {
		t.Errorf("%d stored, %d of them in batches, and %d conflicts", stored, batched, conflicts.Load())
	}
}
