package main

import (
	"cmp"
	"log"
	"sync"
	"time"
)

// window is what happened during a measured stretch of time.
type window struct {
	length time.Duration
	// turns counts one that was partly outside the measured time by the part inside. Slow systems
	// answer their callers in waves, and whole turns would count one wave too many or too few.
	turns float64
	took  []time.Duration
	// failed includes the turns outside the measured time.
	failed int
	err    error
	cpu    map[string]time.Duration
	memory map[string]uint64 // the highest sample
}

func (w window) rate() float64 { return w.turns / w.length.Seconds() }

// tally collects turns as they end.
type tally struct {
	sync.Mutex
	from, to time.Time // the measured time; each is zero until it has come
	ended    int
	open     window
}

func (t *tally) count(began time.Time, took time.Duration, err error) {
	t.Lock()
	defer t.Unlock()
	t.ended++
	if err != nil {
		if t.open.failed++; t.open.err == nil {
			t.open.err = err
			log.Print("a turn failed: ", err)
		}
		return
	}
	now := time.Now()
	inside := cmp.Or(t.to, now).Sub(began) - max(t.from.Sub(began), 0)
	if !t.from.IsZero() && inside > 0 {
		t.open.turns += float64(inside) / float64(now.Sub(began))
		t.open.took = append(t.open.took, took)
	}
}

// mark sets from or to.
func (t *tally) mark(edge *time.Time) {
	t.Lock()
	defer t.Unlock()
	*edge = time.Now()
}

func (t *tally) total() int {
	t.Lock()
	defer t.Unlock()
	return t.ended
}

// cut returns the open window, and opens the next.
func (t *tally) cut() (w window) {
	t.Lock()
	defer t.Unlock()
	w, t.open = t.open, window{}
	return w
}
