package sim

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sort"
	"time"

	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
)

// run is one simulation. Its seed decides all that happens in it.
type run struct {
	*sessiontest.Env
	rng       *rand.Rand
	began     wire.Instant
	agenda    []appointment // the latest first
	processes []*process
	trace     io.Writer
	failure   error

	// faults is how many more faults may happen, and odds how likely each kind is where it can.
	faults int
	odds   map[fault]float64
	// steps counts the steps of all processes. The one that takes a step in killAt dies.
	steps  int
	killAt []int
	// thorough turns on the costly checks.
	thorough bool
	bug      bug

	streams
	skills
	cast
	ledger
	workers   []*worker
	snapshots [][]byte
}

type appointment struct {
	at wire.Instant
	do func()
}

type fault string

const (
	crash     fault = "crash"
	pause     fault = "pause"
	refusal   fault = "failed request"
	loss      fault = "lost message"
	duplicate fault = "duplicate"
	delay     fault = "delay"
	staleness fault = "stale state"
)

// newRun makes a run with no faults and no callers.
func newRun(seed uint64) *run {
	r := &run{Env: sessiontest.NewEnv(), rng: rand.New(rand.NewPCG(seed, 0)), odds: map[fault]float64{},
		streams: newStreams(), skills: newSkills(), ledger: newLedger()}
	r.began = r.Clock
	for i := range 1 + r.rng.IntN(3) {
		r.workers = append(r.workers, newWorker(r, i))
	}
	return r
}

// randomRun draws which faults there are, too: one that is always on would hide the others.
func randomRun(seed uint64) *run {
	r := newRun(seed)
	r.thorough, r.faults = seed%4 == 0, pick(r, 3, 10, 30, 100)
	for _, f := range []fault{crash, pause, refusal} {
		r.odds[f] = pick(r, 0, 0.005, 0.03, 0.08)
	}
	for _, f := range []fault{loss, duplicate, delay, staleness} {
		r.odds[f] = pick(r, 0, 0.05, 0.3, 0.6)
	}
	r.improvise()
	return r
}

const maxAppointments = 200_000

// finish goes on until nothing more will happen, and returns the first broken promise.
func (r *run) finish() error {
	for n := 0; len(r.agenda) > 0 && r.failure == nil; n++ {
		r.require(n < maxAppointments, "the run does not end")
		next := r.agenda[len(r.agenda)-1]
		r.agenda, r.Clock = r.agenda[:len(r.agenda)-1], next.at
		next.do()
	}
	r.checkEnd()
	for _, p := range r.processes {
		p.stop()
	}
	return r.failure
}

func (r *run) after(d time.Duration, do func()) {
	at := r.Clock.Add(d) + 1
	i := sort.Search(len(r.agenda), func(i int) bool { return r.agenda[i].at <= at })
	r.agenda = slices.Insert(r.agenda, i, appointment{at, do})
}

func (r *run) logf(format string, args ...any) {
	if r.trace != nil {
		fmt.Fprintf(r.trace, "%12.4f  %s\n", float64(r.Clock-r.began)/1e6, fmt.Sprintf(format, args...))
	}
}

func (r *run) require(holds bool, format string, args ...any) {
	if !holds && r.failure == nil {
		r.failure = fmt.Errorf(format, args...)
		r.logf("BROKEN: %v", r.failure)
	}
}

// suffers draws whether a fault happens here. The faults run out, and then all must come right.
func (r *run) suffers(f fault, victim string) bool {
	if r.faults == 0 || !r.chance(r.odds[f]) {
		return false
	}
	r.faults--
	r.logf("! %s: %s", f, victim)
	return true
}

func (r *run) chance(p float64) bool { return r.rng.Float64() < p }

func pick[T any](r *run, choices ...T) T { return choices[r.rng.IntN(len(choices))] }

func (r *run) upTo(d time.Duration) time.Duration { return time.Duration(r.rng.Int64N(int64(d))) }

func (r *run) briefly() time.Duration { return r.upTo(2 * time.Millisecond) }

// aWhile is as often within another worker's step as it is far beyond it.
func (r *run) aWhile() time.Duration {
	return r.upTo(pick(r, 5*time.Millisecond, 30*time.Millisecond, 300*time.Millisecond, 3*time.Second, 90*time.Second))
}

// process is a coroutine that does a worker's job, and lets all else happen between its steps.
type process struct {
	*run
	name   string
	ended  bool
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

// killed unwinds a process, so that a dead worker does nothing more.
type killed struct{}

func (r *run) spawn(name string, job func(*process), onDeath func()) {
	p := &process{run: r, name: name}
	p.resume, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			p.ended = true
			if cause := recover(); cause == (killed{}) {
				onDeath()
			} else if cause != nil {
				r.require(false, "panic: %v\n%s", cause, debug.Stack())
			}
		}()
		p.yield = yield
		job(p)
	})
	r.processes = append(r.processes, p)
	r.after(0, p.wake)
}

func (p *process) wake() { p.resume() }

func (p *process) sleep(d time.Duration) {
	if p.after(d, p.wake); !p.yield(struct{}{}) {
		panic(killed{})
	}
}

// step comes before each thing that a process does to the world.
func (p *process) step() {
	wait := p.briefly()
	if p.suffers(pause, p.name) {
		wait = p.aWhile()
	}
	p.sleep(wait)
	if p.steps++; slices.Contains(p.killAt, p.steps) || p.suffers(crash, p.name) {
		panic(killed{})
	}
}
