package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// patience is how long a turn may take before it counts as failed.
	patience = time.Minute
	// samples is how often sample times something.
	samples = 9
)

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

// await returns once a turn has succeeded, so that a server that is still starting is not timed.
func (w work) await(ctx context.Context) error {
	return eventually(ctx, func(ctx context.Context) error { return w(ctx, newTurn()) })
}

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

// measure reports a row for each window of a load, and returns the last one's turns a second.
func (r *rig) measure(ctx context.Context, row string, l load) (rate float64) {
	r.drive(ctx, row, l, func(name string, w window) {
		rate = w.rate()
		r.record(name, w)
	})
	return rate
}

// drive runs a load, and reports its failures. It returns once every turn has ended.
func (r *rig) drive(ctx context.Context, row string, l load, each func(row string, w window)) {
	l.duration, l.windows, l.sessionTurns = cmp.Or(l.duration, r.Duration), max(l.windows, 1), max(l.sessionTurns, 1)
	var turns tally
	stop := l.start(ctx, &turns)
	defer stop()
	awaitTurns := func(n int) {
		for l.rate == 0 && turns.total() < n && ctx.Err() == nil {
			sleep(ctx, 20*time.Millisecond)
		}
	}
	sleep(ctx, cmp.Or(l.warmup, r.Warmup))
	awaitTurns(l.callers * l.sessionTurns) // a closed loop is not steady before its first sessions end
	defer r.profileAll(ctx, row, l.duration)()
	turns.mark(&turns.from)
	for i := 1; i <= l.windows; i++ {
		opened := time.Now()
		cpu, memory := r.watch(ctx, l.duration)
		length := time.Since(opened)
		if i == l.windows {
			turns.mark(&turns.to)
			awaitTurns(turns.total() + l.callers) // the last turns that count end under the full load
			stop()
		}
		w := turns.cut()
		w.length, w.cpu, w.memory = length, cpu, memory
		if ctx.Err() != nil {
			return
		}
		name := row
		if l.windows > 1 {
			name = fmt.Sprint(row, " ", i)
		}
		if w.err != nil {
			r.report.fail(r.table, name, fmt.Errorf("%s failed, the first with: %w", count(w.failed, "turn"), w.err))
		}
		if each != nil {
			each(name, w)
		}
	}
}

// sample times the few runs of something that cannot be driven as a load, one after another.
func (r *rig) sample(ctx context.Context, row string, run func(ctx context.Context, i int) error) {
	took := make([]time.Duration, samples)
	for i := range took {
		var err error
		took[i], err = work(func(ctx context.Context, _ *turn) error { return run(ctx, i) }).time(ctx, &turn{}, time.Now())
		if err != nil {
			if ctx.Err() == nil {
				r.report.fail(r.table, row, err)
			}
			return
		}
	}
	slices.Sort(took)
	figures := []figure{{Column: median, Value: milliseconds(took[samples/2])}, {Column: "Slowest ms", Value: milliseconds(took[samples-1])}}
	used := r.usage()
	for _, name := range slices.Sorted(maps.Keys(used)) {
		figures = append(figures, figure{megabytes, name, float64(used[name].memory) / 1e6})
	}
	r.report.add(r.table, row, figures...)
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
					if began = due; time.Until(due) > 0 {
						if !sleep(going, time.Until(due)) {
							return
						}
						began = time.Now() // a timer's lateness is not the system's
					}
				}
				t := newTurn()
				// Callers change sessions at different times, so that all lengths are present at once.
				if i == 0 || (caller+i)%l.sessionTurns == 0 {
					session = t.session
				}
				t.session = session
				if took, err := l.work.time(ctx, t, began); ctx.Err() == nil {
					turns.count(began, took, err)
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
	err := w(ctx, t)
	return cmp.Or(t.answered, time.Now()).Sub(began), err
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

func (r *rig) record(row string, w window) {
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
		each := float64(w.cpu[name].Microseconds()) / w.turns
		all += each
		figures = append(figures, figure{cpuPerTurn, name, each}, figure{megabytes, name, float64(w.memory[name]) / 1e6})
	}
	if all > 0 {
		figures = append(figures, figure{cpuPerTurn, "in all", all})
	}
	r.report.add(r.table, row, figures...)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
