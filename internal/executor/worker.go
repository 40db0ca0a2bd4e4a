// Package executor is the skill worker. It serves skills from their queues, and sees each call
// through its checks, claim, breaker and retries to a durable outcome. job.go has a call's way,
// and claim.go why a crash at any point of it loses nothing and repeats nothing.
package executor

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/telemetry"
)

const (
	// DefaultDrain leaves a margin within the 30 s that Kubernetes allows for a stop.
	DefaultDrain = 20 * time.Second
	// repeatableDrain is the drain of calls that another worker can resume.
	repeatableDrain = time.Second
	// lastWords is how long interrupted calls get to store how they ended.
	lastWords = 3 * time.Second
)

// Options say what a worker serves, and how.
type Options struct {
	Sources
	// Watch reloads the skills in Paths when their files change.
	Watch bool
	// Drain is how long a stopping worker lets calls finish that are not safe to repeat.
	Drain time.Duration
	// Ready is called once the catalog shows every skill that is not waiting for another.
	Ready func()
	// Observer may be nil.
	Observer Observer
}

type worker struct {
	bus       *bus.Bus
	catalog   *catalog.Catalog
	heartbeat *catalog.Heartbeat
	log       *slog.Logger
	observer  Observer
	jobs      *jobs
	cache     *cache
	liveness  liveness

	// serving ends, closing stop, when the worker is asked to stop. life ends when it has given up on its calls.
	serving, life context.Context
	stop          <-chan struct{}
	// busy counts the goroutines that a stopping worker waits for.
	busy sync.WaitGroup
	wake chan struct{}

	registry // tend's own
}

// Run loads the skills, connects to NATS and serves until ctx ends. It then finishes or hands back
// its calls, and returns nil. A bad skill is reported without waiting for NATS.
func Run(ctx context.Context, nats bus.Options, o Options) error {
	o.Log = cmp.Or(o.Log, nats.Log, slog.Default())
	nats.Log, nats.Wait = o.Log, true
	o.Private = slices.DeleteFunc(append([]string{".env", nats.Credentials, nats.Key}, o.Private...), func(file string) bool { return file == "" })
	l := newLibrary(o.Sources, o.Watch)
	skills, err := l.loadAll(ctx)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	w := &worker{log: o.Log, observer: cmp.Or[Observer](o.Observer, &telemetry.Telemetry{}), jobs: newJobs(), cache: newCache(), wake: make(chan struct{}, 1),
		registry: registry{versions: map[string]*version{}, waiting: map[*Skill]string{}}}
	w.want(skills)
	defer w.want(nil)
	nats.Inbox = bus.SkillInbox
	if w.bus, err = bus.Connect(ctx, nats); err != nil {
		return unlessStopped(ctx, err)
	}
	defer w.bus.Close()
	w.observer.Connected(w.bus.Conn)
	return unlessStopped(ctx, w.run(ctx, l, o))
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (w *worker) run(ctx context.Context, l *library, o Options) (err error) {
	b := w.bus
	if err := w.ensureStreams(ctx); err != nil {
		return err
	}
	if w.catalog, err = catalog.Open(ctx, b); err != nil {
		return err
	}
	defer w.catalog.Close()
	if err := checkSet(w.wanted, w.catalog.View()); err != nil {
		return err
	}
	w.liveness = liveness{bus: b, catalog: w.catalog}
	// These subscriptions end with the connection.
	if _, err := b.OnSignal(bus.StopCall, w.jobs.stop); err != nil {
		return err
	}
	if _, err := b.OnSignal(bus.Erased, w.cache.erase); err != nil {
		return err
	}

	serving, stop := context.WithCancel(ctx)
	life, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	w.serving, w.stop, w.life = serving, serving.Done(), life
	w.heartbeat = w.catalog.Appear(catalog.Presence{})
	defer w.heartbeat.Stop()

	edits := make(chan struct{}, 1)
	if o.Watch {
		w.busy.Go(func() { l.watch(serving, edits) })
	}
	err = w.tend(l, edits, o.Ready)
	stop()
	w.drain(cmp.Or(o.Drain, DefaultDrain), giveUp)
	return err
}

func (w *worker) ensureStreams(ctx context.Context) error {
	b := w.bus
	return b.Ensure(ctx, b.Calls, b.Results, b.Claims, b.Once, b.Objects, b.Counters, b.Alerts)
}

func (w *worker) stopping() bool {
	select {
	case <-w.stop:
		return true
	default:
		return false
	}
}

// drain returns when every call has ended or gone back. The worker stays alive in the catalog
// meanwhile, so that nobody takes its claims.
func (w *worker) drain(patience time.Duration, giveUp func()) {
	w.heartbeat.Set(catalog.Presence{})
	for _, v := range w.versions {
		w.withdraw(v)
	}
	interrupt := func(all bool) func() {
		return func() { w.jobs.interrupt(errWorkerStopped, func(j *job) bool { return all || j.skill.repeatable() }) }
	}
	defer time.AfterFunc(repeatableDrain, interrupt(false)).Stop()
	defer time.AfterFunc(patience, interrupt(true)).Stop()
	defer time.AfterFunc(patience+lastWords, giveUp).Stop()
	w.busy.Wait()
}
