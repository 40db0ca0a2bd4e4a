// Package agent is the agent worker: it takes requests, reports and timers from the bus, hands each
// to its session's keeper, and carries out what the session machine commands.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/think"
	"github.com/skillbus/skillbus/internal/upkeep"
	"github.com/skillbus/skillbus/internal/wire"
)

// The defaults of Options.
const (
	DefaultConcurrency      = 5000
	DefaultBatchConcurrency = 64
)

// Options configure a worker.
type Options struct {
	Bus      *bus.Bus
	Config   *config.Config
	RedisURL string
	// Concurrency and BatchConcurrency limit the chat and batch turns that the worker has in hand.
	Concurrency, BatchConcurrency int
	// Ready, if set, is called once the worker takes requests.
	Ready func()
	// Telemetry may be nil.
	Telemetry *telemetry.Telemetry
}

type worker struct {
	Options
	log     *slog.Logger
	catalog *catalog.Catalog
	store   *store.Store
	thinker *think.Thinker
	upkeep  *upkeep.Upkeep
	release *release
	monitor *telemetry.Agent
	client  *client.Client
	lanes   [2]*lane
	// stopping ends when the worker is told to stop, and working a little later, to cut off its last writes.
	stopping, working   context.Context
	pulling, background sync.WaitGroup
	sessions            sessions
}

// stopGrace is how long writes under way may take once the worker is told to stop.
const stopGrace = 3 * time.Second

// Run works until ctx ends. It then hands back what it holds, for another worker to take over at once.
func Run(ctx context.Context, o Options) error {
	o.Concurrency = cmp.Or(o.Concurrency, DefaultConcurrency)
	o.BatchConcurrency = cmp.Or(o.BatchConcurrency, DefaultBatchConcurrency)
	o.Telemetry = cmp.Or(o.Telemetry, &telemetry.Telemetry{})
	w := &worker{Options: o, log: o.Bus.Log}
	if err := w.run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (w *worker) run(ctx context.Context) error {
	redis, err := store.Redis(w.RedisURL)
	if err != nil {
		return err
	}
	w.store = store.New(w.Bus, store.NewSnapshots(redis, w.log))
	defer w.store.Close()
	if err := w.Bus.Ensure(ctx, w.Bus.All()...); err != nil {
		return err
	}
	if w.catalog, err = catalog.Open(ctx, w.Bus); err != nil {
		return err
	}
	defer w.catalog.Close()
	w.upkeep = &upkeep.Upkeep{Bus: w.Bus, Catalog: w.catalog, Config: w.Config}
	if w.thinker, err = think.New(w.Bus, w.Config, w.catalog); err != nil {
		return err
	}
	defer w.thinker.Close()
	w.monitor = w.Telemetry.Agent(telemetry.Worker{Bus: w.Bus, Catalog: w.catalog, Config: w.Config, Unavailable: w.thinker.Unavailable})
	if w.release, err = w.startRelease(ctx); err != nil {
		return err
	}
	defer w.release.close()
	if w.client, err = client.New(w.Bus.Conn); err != nil {
		return err
	}
	defer w.client.Close()

	var stop, cutOff context.CancelFunc
	w.stopping, stop = context.WithCancel(ctx)
	w.working, cutOff = context.WithCancel(context.WithoutCancel(ctx))
	defer cutOff()
	subscriptions, err := w.listen()
	if err == nil {
		w.serve()
	}
	stop()
	defer time.AfterFunc(stopGrace, cutOff).Stop()
	for _, sub := range subscriptions {
		bus.Drain(sub)
	}
	w.pulling.Wait() // first, or what is handed back would come straight back
	w.sessions.stopAll()
	w.background.Wait() // callers of the ask subject still get what other workers answer in time
	return err
}

// serve does the worker's periodic work until it is told to stop.
func (w *worker) serve() {
	defer w.catalog.Appear(catalog.Presence{Agent: true}).Stop()
	w.background.Go(func() { w.upkeep.Run(w.stopping) })
	w.background.Go(w.tuneWrites)
	w.log.Info("agent worker ready", "worker", w.Bus.ID)
	if w.Ready != nil {
		w.Ready()
	}
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for {
		for _, l := range w.lanes {
			l.readFloor(w.stopping)
		}
		// Batch gets only what chat leaves free.
		free := w.Concurrency/2 - w.lanes[session.ChatLane].Busy()
		w.lanes[session.BatchLane].Resize(min(w.upkeep.BatchSlots(w.stopping, w.lanes[session.BatchLane].Busy(), w.BatchConcurrency), max(free+1, 0)))
		select {
		case <-w.stopping.Done():
			return
		case <-tick.C:
		}
	}
}

// tuneWrites times the server at the start, and again after a reconnect, when it may be another.
func (w *worker) tuneWrites() {
	for {
		reconnected := w.Bus.Reconnected()
		_ = w.Bus.TuneWrites(w.stopping) // failing that, writes go on as they were
		select {
		case <-reconnected:
		case <-w.stopping.Done():
			return
		}
	}
}

// listen starts every way in.
func (w *worker) listen() (subscriptions []*nats.Subscription, err error) {
	b, steps := w.Bus, &promptSteps{worker: w}
	w.lanes = [2]*lane{
		{Queue: b.Inbox.Queue(bus.AgentConsumer, "", w.Concurrency), id: session.ChatLane, topic: bus.AnyTopic, key: "i"},
		{Queue: b.Batches.Queue(bus.AgentConsumer, "", w.BatchConcurrency), id: session.BatchLane, topic: bus.Batch, key: "b"},
	}
	for _, subscribe := range []func() (*nats.Subscription, error){
		func() (*nats.Subscription, error) { return b.OnHandoff(w.takeHandoff) },
		func() (*nats.Subscription, error) { return b.OnSignal(bus.Refresh, w.refresh) },
		func() (*nats.Subscription, error) { return b.OnSignal(bus.Erased, w.forget) },
		func() (*nats.Subscription, error) { return b.OnSignal(bus.StopCall, steps.stop) },
		w.serveAsk,
	} {
		sub, err := subscribe()
		if err != nil {
			return subscriptions, err
		}
		subscriptions = append(subscriptions, sub)
	}
	// Reports and timers have slots of their own, so that turns under way finish however deep the inbox is.
	for queue, handle := range map[*bus.Queue]func(*bus.Msg){
		w.lanes[session.ChatLane].Queue:                                              w.takeMessage(w.lanes[session.ChatLane]),
		w.lanes[session.BatchLane].Queue:                                             w.takeMessage(w.lanes[session.BatchLane]),
		b.Results.Queue(bus.AgentConsumer, "", w.Concurrency):                        w.takeReport,
		b.Timers.Queue(bus.AgentConsumer, bus.Due.Of(bus.AnySession), w.Concurrency): w.takeAlarm,
		b.CallQueue(wire.ModelPrompt, wire.ModelPromptVersion, w.Concurrency):        steps.take,
	} {
		if err := queue.Ensure(w.stopping); err != nil {
			return subscriptions, err
		}
		passed, err := queue.OnPassed(w.stopping, handle)
		if err != nil {
			return subscriptions, err
		}
		subscriptions = append(subscriptions, passed)
		w.pulling.Go(func() {
			if err := queue.Run(w.stopping, handle); err != nil {
				w.log.Error("cannot read "+queue.Stream().Name(), "error", err)
			}
		})
	}
	return subscriptions, b.Conn.Flush()
}
