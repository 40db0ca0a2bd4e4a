package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a turn may take before it counts as failed.
const patience = time.Minute

// turn is one piece of work for a caller.
type turn struct {
	n       int // unique in the run, so that a reply fits no other turn
	session string
	// answered ends the timing early, such as at the first token.
	answered time.Time
}

var turnsMade atomic.Int64

func newTurn() *turn {
	n := 1_000_000 + int(turnsMade.Add(1))
	return &turn{n: n, session: "s" + strconv.Itoa(n)}
}

// work does a turn and checks the reply.
type work func(context.Context, *turn) error

// load says how work is driven. Each caller starts a turn when its last has ended.
type load struct {
	work    work
	callers int
	// sessionTurns is how many turns a caller takes in one session; one if zero.
	sessionTurns int
	// rate holds the callers to this many turns a second in all. A late turn is timed from when it was due.
	rate float64
	// warmup and duration replace those of the flags.
	warmup, duration time.Duration
	// windows is how many durations are measured in a row; one if zero.
	windows int
}

// window is what happened during one duration.
type window struct {
	length time.Duration
	took   []time.Duration
	// failed also counts the warm-up in the first window, and the turns left at the end in the last.
	failed int
	err    error
	cpu    map[string]time.Duration
	memory map[string]uint64 // the highest sample
}

// tally collects turns into the open window.
type tally struct {
	sync.Mutex
	open window
}

func (t *tally) count(took time.Duration, err error) {
	t.Lock()
	defer t.Unlock()
	if err == nil {
		t.open.took = append(t.open.took, took)
	} else if t.open.failed++; t.open.err == nil {
		t.open.err = err
		log.Print("a turn failed: ", err)
	}
}

func (t *tally) cut() (w window) {
	t.Lock()
	defer t.Unlock()
	w, t.open = t.open, window{}
	return w
}

func (w *window) addFailures(of window) { w.failed, w.err = w.failed+of.failed, cmp.Or(w.err, of.err) }

// measure drives a load and reports a row for each window. It returns the last, once every turn has ended.
func (r *rig) measure(ctx context.Context, row string, l load) window {
	l.duration, l.windows = cmp.Or(l.duration, r.Duration), max(l.windows, 1)
	var turns tally
	stop := l.start(ctx, &turns)
	defer stop()
	sleep(ctx, cmp.Or(l.warmup, r.Warmup))
	defer r.profileAll(ctx, row, l.duration)()
	var w window
	for i := 1; i <= l.windows && ctx.Err() == nil; i++ {
		w = r.watch(ctx, &turns, l.duration, i == 1)
		if i == l.windows {
			stop()
			w.addFailures(turns.cut())
		}
		name := row
		if l.windows > 1 {
			name = fmt.Sprintf("%s %d", row, i)
		}
		if ctx.Err() == nil {
			r.record(name, w)
		}
	}
	return w
}

// start sets the callers going. stop waits for the turns that they have begun.
func (l load) start(ctx context.Context, turns *tally) (stop func()) {
	going, cancel := context.WithCancel(ctx)
	var callers sync.WaitGroup
	var slots atomic.Int64
	origin := time.Now()
	for caller := range l.callers {
		callers.Go(func() {
			session := ""
			for i := 0; going.Err() == nil; i++ {
				began := time.Now()
				if l.rate > 0 {
					due := origin.Add(time.Duration(float64(slots.Add(1)) / l.rate * float64(time.Second)))
					if due.Before(began) {
						began = due
					} else if sleep(going, due.Sub(began)) {
						began = time.Now()
					} else {
						return
					}
				}
				t := newTurn()
				// Callers change sessions at different times, so that all lengths are present at once.
				if i == 0 || (caller+i)%max(l.sessionTurns, 1) == 0 {
					session = t.session
				}
				t.session = session
				if took, err := l.work.time(ctx, t, began); ctx.Err() == nil {
					turns.count(took, err)
				}
			}
		})
	}
	return func() {
		cancel()
		callers.Wait()
	}
}

func (w work) time(ctx context.Context, t *turn, began time.Time) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := w(ctx, t); err != nil {
		return 0, fmt.Errorf("turn %d of session %s: %w", t.n, t.session, err)
	}
	return cmp.Or(t.answered, time.Now()).Sub(began), nil
}

// watch keeps a window open for d, and samples the processes every second.
func (r *rig) watch(ctx context.Context, turns *tally, d time.Duration, afterWarmup bool) window {
	before := r.usage()
	var warmup window
	if afterWarmup {
		warmup = turns.cut()
	}
	opened := time.Now()
	cpu, memory := map[string]time.Duration{}, map[string]uint64{}
	for time.Since(opened) < d && sleep(ctx, min(time.Second, d-time.Since(opened))) {
		for name, u := range r.usage() {
			cpu[name], memory[name] = u.cpu-before[name].cpu, max(memory[name], u.memory)
		}
	}
	w := turns.cut()
	w.length, w.cpu, w.memory = time.Since(opened), cpu, memory
	w.addFailures(warmup)
	return w
}

// The columns of a measured row.
const (
	throughput = "Turns/s"
	median     = "Median ms"
	slowest    = "p99 ms"
	failures   = "Failed"
	cpuPerTurn = "CPU µs a turn"
	megabytes  = "Memory MB"
)

func (w window) rate() float64 { return float64(len(w.took)) / w.length.Seconds() }

func (r *rig) record(row string, w window) {
	if w.err != nil {
		r.report.fail(r.table, row, fmt.Errorf("%d turns failed, first %w", w.failed, w.err))
	}
	if len(w.took) == 0 {
		r.report.fail(r.table, row, fmt.Errorf("no turn ended within %v", w.length.Round(time.Millisecond)))
		return
	}
	slices.Sort(w.took)
	figures := []figure{
		{Column: throughput, Value: w.rate()},
		{Column: median, Value: milliseconds(w.took[len(w.took)/2])},
		{Column: slowest, Value: milliseconds(w.took[len(w.took)*99/100])},
		{Column: failures, Value: float64(w.failed)},
	}
	var all float64
	for _, name := range slices.Sorted(maps.Keys(w.cpu)) {
		each := float64(w.cpu[name].Microseconds()) / float64(len(w.took))
		all += each
		figures = append(figures, figure{cpuPerTurn, name, each}, figure{megabytes, name, float64(w.memory[name]) / 1e6})
	}
	if all > 0 {
		figures = append(figures, figure{cpuPerTurn, "in all", all})
	}
	r.report.add(r.table, row, figures...)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
