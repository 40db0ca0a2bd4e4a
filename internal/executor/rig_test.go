package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const patience = 30 * time.Second

var (
	session = wire.Session{App: "shop", ID: "s1"}
	noOp    = skill.Effects{skill.NoOp}
	quickly = skill.RetryPolicy{Initial: 0.001}
)

// rig plays the agent worker's part on a real server.
type rig struct {
	testing.TB
	ctx     context.Context
	url     string
	bus     *bus.Bus
	catalog *catalog.Catalog
	calls   atomic.Int64

	mu      sync.Mutex
	reports map[string]chan wire.Report
}

func newRig(t testing.TB) *rig {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	return rigAt(t, bustest.Server(t))
}

func rigAt(t testing.TB, url string) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r := &rig{TB: t, ctx: ctx, url: url, bus: bustest.Connect(t, url), reports: map[string]chan wire.Report{}}
	r.must(r.bus.Ensure(ctx, r.bus.Calls, r.bus.Claims))
	var err error
	r.catalog, err = catalog.Open(ctx, r.bus)
	r.must(err)
	results := r.bus.Results.Queue(bus.AgentConsumer, "", 100)
	r.must(results.Ensure(ctx))
	var reading sync.WaitGroup
	reading.Go(func() {
		_ = results.Run(ctx, func(m *bus.Msg) {
			var report wire.Report
			if wire.Unmarshal(m.Data, &report) == nil {
				r.inbox(report.Call, report.Dispatch) <- report
			}
			m.Ack()
		})
	})
	t.Cleanup(func() {
		cancel()
		reading.Wait()
		r.catalog.Close()
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) inbox(call string, dispatch int) chan wire.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := call + "-" + strconv.Itoa(dispatch)
	if r.reports[key] == nil {
		r.reports[key] = make(chan wire.Report, 100)
	}
	return r.reports[key]
}

// code is a skill's Go function.
type code func(context.Context, *skill.Call) skill.Result

// backend is a skill named "work" that counts its attempts.
type backend struct {
	Sources
	attempts atomic.Int64
}

func newBackend(m skill.Manifest, f code) *backend {
	m.Name, m.Version, m.Description, m.Run.Builtin = "work", cmp.Or(m.Version, "1.0.0"), "Do the work.", "work"
	b := &backend{}
	b.Manifests = []skill.Manifest{m}
	b.Builtins = []skill.Builtin{{Name: "work", Run: func(ctx context.Context, c *skill.Call) (skill.Result, error) {
		b.attempts.Add(1)
		return f(ctx, c), nil
	}}}
	return b
}

func (b *backend) wantAttempts(t testing.TB, want int64) {
	t.Helper()
	if got := b.attempts.Load(); got != want {
		t.Errorf("the skill ran %d times, want %d", got, want)
	}
}

func echo(_ context.Context, c *skill.Call) skill.Result { return skill.OK(c.Arguments) }

// failing fails with each code in turn, and then echoes.
func failing(codes ...skill.Code) code {
	var next atomic.Int64
	return func(ctx context.Context, c *skill.Call) skill.Result {
		if i := int(next.Add(1)) - 1; i < len(codes) {
			return skill.Failure(codes[i], "attempt %d failed", i+1)
		}
		return echo(ctx, c)
	}
}

// gate holds each attempt until it is opened or the attempt is interrupted.
type gate struct{ entered, open chan struct{} }

func newGate() gate { return gate{make(chan struct{}, 100), make(chan struct{})} }

func (g gate) pass(ctx context.Context, c *skill.Call) skill.Result {
	g.entered <- struct{}{}
	select {
	case <-g.open:
		return echo(ctx, c)
	case <-ctx.Done():
		return cancelled
	}
}

// serve starts a worker for a skill named "work".
func (r *rig) serve(m skill.Manifest, f code) *backend {
	b := newBackend(m, f)
	r.start(Options{Sources: b.Sources})
	return b
}

// start returns once a worker is ready. stop returns once it has stopped.
func (r *rig) start(o Options) (stop func()) {
	r.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan struct{})
	o.Ready, o.Log, o.Drain = func() { close(ready) }, cmp.Or(o.Log, bustest.Log(r)), cmp.Or(o.Drain, 5*time.Second)
	go func() {
		defer close(ended)
		if err := Run(ctx, bus.Options{URL: r.url}, o); err != nil {
			r.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	r.Cleanup(stop)
	select {
	case <-ready:
	case <-ended:
		r.FailNow()
	}
	return stop
}

func receive[T any](r *rig, c <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-c:
	case <-r.ctx.Done():
		r.Fatal("waited in vain")
	}
	return value
}

func (r *rig) await(holds func(*catalog.View) bool) {
	r.Helper()
	_, err := r.catalog.Await(r.ctx, holds)
	r.must(err)
}

// call makes a call to "work" without sending it.
func (r *rig) call(arguments string, changes ...func(*wire.Call)) *wire.Call {
	c := &wire.Call{Session: session, Request: "r1", ID: "c" + strconv.FormatInt(r.calls.Add(1), 10), Dispatch: 1,
		Skill: "work", Version: "1.0.0", Arguments: json.RawMessage(arguments)}
	for _, change := range changes {
		change(c)
	}
	return c
}

func claimed(c *wire.Call) { c.Claim = c.ID }

func expired(c *wire.Call) { c.StartBy = wire.Now().Add(-time.Second) }

// again is the next dispatch of c.
func again(c *wire.Call) *wire.Call {
	next := *c
	next.Dispatch++
	return &next
}

func (r *rig) send(c *wire.Call) *wire.Call {
	r.Helper()
	w, err := r.bus.StartCall(c)
	r.must(err)
	_, err = w.Wait(r.ctx)
	r.must(err)
	return c
}

func (r *rig) report(c *wire.Call) wire.Report {
	r.Helper()
	return receive(r, r.inbox(c.ID, c.Dispatch))
}

// outcome waits for a sent call to end with a code, or with "" to succeed.
func (r *rig) outcome(c *wire.Call, want skill.Code) wire.Outcome {
	r.Helper()
	for {
		if o := r.report(c).Outcome; o != nil {
			if o.Code != want {
				r.Errorf("call %s ended with %q, want %q: %s", c.Key(), o.Code, want, o.Message)
			}
			return *o
		}
	}
}

func (r *rig) ask(c *wire.Call, want skill.Code) wire.Outcome {
	r.Helper()
	return r.outcome(r.send(c), want)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
