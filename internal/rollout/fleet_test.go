package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/rollout/rollouttest"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// fleet is a deployment with a skill named lookup.
type fleet struct {
	*testbed.Bed
	op       rollout.Operator
	sessions int
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	b := testbed.New(t)
	return &fleet{Bed: b, op: rollout.Operator{Bus: b.Bus, Catalog: b.Catalog}}
}

func order(version string) rollout.Order {
	return rollout.Order{Skill: "lookup", Version: version, By: "dana"}
}

func (f *fleet) do(_ catalog.Change, err error) {
	f.T.Helper()
	f.Must(err)
}

func (f *fleet) lookup() *catalog.Skill { return f.Catalog.View().Skill("lookup") }

// serve starts a worker for each skill, and waits until the operator's catalog shows them.
func (f *fleet) serve(skills ...*testbed.Skill) (stops []func()) {
	for _, s := range skills {
		stops = append(stops, f.Skills(s.Skill))
		f.await(func(v *catalog.View) bool {
			known := v.Version(s.Manifest.Name, s.Manifest.Version)
			return known != nil && len(known.Workers) > 0
		})
	}
	return stops
}

func (f *fleet) await(holds func(*catalog.View) bool) {
	f.T.Helper()
	_, err := f.Catalog.Await(f.Ctx, holds)
	f.Must(err)
}

// traffic runs new sessions, each of which must get its result, until something holds.
func (f *fleet) traffic(until func() bool) {
	f.T.Helper()
	rollouttest.Until(f.Bed, func() (bool, error) {
		for range 10 {
			f.sessions++
			f.Shows(f.Say(fmt.Sprint("s", f.sessions), testbed.Calling("x", "lookup")), "lookup:x")
		}
		return until(), nil
	}, func(ok bool) bool { return ok })
}

func (f *fleet) shares() (text string) {
	for _, v := range f.lookup().Versions {
		text += fmt.Sprintf("%s:%s:%g ", v.Version, v.Stage, v.Traffic)
	}
	return strings.TrimSpace(text)
}

func (f *fleet) wantShares(want string) {
	f.T.Helper()
	if got := f.shares(); got != want {
		f.T.Errorf("the versions are %s, want %s", got, want)
	}
}

func TestAFailingCanaryIsRolledBackAndCanTryAgain(t *testing.T) {
	f := newFleet(t)
	var mended atomic.Bool
	canary := f.Skill("lookup", "version: 1.1.0\ntraffic_ratio: 0.3\nretry_policy: {max_attempts: 1}",
		func(context.Context, *skill.Call, testbed.Text) (any, error) {
			if !mended.Load() {
				return nil, skill.Errorf(skill.ExecutionFailed, "broken")
			}
			return "lookup:x", nil
		})
	stops := f.serve(f.Skill("lookup", "", nil), canary)
	stopAgent := f.Agent("")
	f.traffic(func() bool { return f.lookup().Versions[0].RolledBack })

	alert := rollouttest.Until(f.Bed, func() (a event.Alert, _ error) {
		if m, err := f.Bus.Alerts.Last(f.Ctx, bus.AlertSubject(event.AlertRollback)); err == nil {
			return a, wire.Unmarshal(m.Data, &a)
		}
		return a, nil
	}, func(a event.Alert) bool { return a.Kind != "" })
	history, err := f.op.History("lookup")
	f.Must(err)
	if len(history) != 1 || history[0].By != rollout.Controller || alert.Version != "1.1.0" || !strings.Contains(alert.Message, history[0].Reason) {
		t.Errorf("the history is %+v, and the alert %+v", history, alert)
	}

	stops[1]()
	stopAgent()
	report, err := stats.Report(f.Ctx, f.Bus, f.Catalog.View(), stats.Query{Skill: "lookup"})
	f.Must(err)
	if got := report[0]; got.Errors[skill.ExecutionFailed] != canary.Runs.Load() || got.FallbackRate != 1 || report[1].ErrorRate != 0 {
		t.Errorf("after %d hidden failures the statistics are %s", canary.Runs.Load(), wire.JSON(report))
	}
	f.serve(canary)
	f.Agent("")
	f.wantShares("1.1.0:live:0 1.0.0:live:100")

	mended.Store(true)
	f.do(f.op.Set(f.Ctx, order("1.1.0"), rollout.Setting{Traffic: new(50.0)}))
	f.do(f.op.Set(f.Ctx, order("1.1.0"), rollout.Setting{Auto: &catalog.Auto{StepTime: 0.1, StepCalls: 5}}))
	f.traffic(func() bool { return f.lookup().Versions[0].Traffic != 50 })
	f.wantShares("1.1.0:live:100 1.0.0:live:0")
}

func TestACallThatBothVersionsFailIsNotHeldAgainstTheCanary(t *testing.T) {
	f := newFleet(t)
	picky := func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
		if in.Text == "poison" {
			return nil, skill.Errorf(skill.ExecutionFailed, "cannot parse it")
		}
		return "lookup:x", nil
	}
	const once = "retry_policy: {max_attempts: 1}\n"
	f.serve(f.Skill("lookup", once, picky), f.Skill("lookup", once+"version: 1.1.0\ntraffic_ratio: 0.01", picky))
	stop := f.Agent("")
	f.traffic(func() bool { return f.sessions >= 100 })
	unlucky := wire.Session{App: f.App, ID: "u"}
	for i := 0; !f.lookup().Route(unlucky).Canary; i++ {
		unlucky.ID = fmt.Sprint("u", i)
	}
	for range 4 {
		f.Shows(f.Say(unlucky.ID, testbed.Calling("poison", "lookup")), "cannot parse it")
	}
	stop()
	// A step up shows that the controller has seen all of it, and found no fault.
	f.do(f.op.Catalog.Amend(f.Ctx, "lookup", func(_ *catalog.Skill, next *catalog.Rollout) (catalog.Change, error) {
		next.Versions["1.1.0"] = catalog.Override{Traffic: new(1.0), Auto: &catalog.Auto{}} // in the same trial
		return catalog.Change{}, nil
	}))
	f.Agent("")
	f.await(func(v *catalog.View) bool { return v.Version("lookup", "1.1.0").Traffic != 1 })
	if f.lookup().Versions[0].RolledBack {
		t.Errorf("the history is %+v", f.lookup().Rollout.History)
	}
}

func TestAutoGoesOnAfterARestart(t *testing.T) {
	f := newFleet(t)
	next := f.Skill("lookup", "version: 2.0.0\nstage: shadow", nil)
	f.serve(f.Skill("lookup", "", nil), next)
	f.do(f.op.Set(f.Ctx, order("2.0.0"), rollout.Setting{Auto: &catalog.Auto{StepTime: 0.01, StepCalls: 1}}))
	for _, share := range []float64{1, 10, 50} {
		f.await(func(v *catalog.View) bool { return v.Version("lookup", "2.0.0").Traffic == share })
		stop, before := f.Agent(""), next.Runs.Load()
		f.traffic(func() bool { return next.Runs.Load() > before })
		stop()
		stop = f.Agent("") // this one has seen no call itself
		f.await(func(v *catalog.View) bool { return v.Version("lookup", "2.0.0").Traffic > share })
		stop()
	}
	if f.wantShares("2.0.0:live:100 1.0.0:live:0"); f.lookup().Rollout.Versions["2.0.0"].Auto != nil {
		t.Error("the rollout has not ended")
	}
}

// blocked is an effectful lookup that takes one call at a time, and holds each until open is closed.
func (f *fleet) blocked(version string) (s *testbed.Skill, entered, open chan struct{}) {
	entered, open = make(chan struct{}, 10), make(chan struct{})
	return f.Skill("lookup", "version: "+version+"\nside_effects: write\napproval: none\nconcurrency: 1",
		func(context.Context, *skill.Call, testbed.Text) (any, error) {
			entered <- struct{}{}
			select {
			case <-open:
			case <-f.Ctx.Done():
			}
			return "done", nil
		}), entered, open
}

// backlog has one call running and one queued.
func (f *fleet) backlog(version string, entered chan struct{}) {
	f.Submit("running", event.Request{ID: "a", Skill: "lookup", Arguments: []byte(`{"text":""}`)})
	select {
	case <-entered:
	case <-f.Ctx.Done():
		f.T.Fatal("the first call never started")
	}
	f.Submit("queued", event.Request{ID: "a", Skill: "lookup", Arguments: []byte(`{"text":""}`)})
	rollouttest.Until(f.Bed, func() (uint64, error) {
		queue, err := f.Bus.Calls.Consumer(f.Ctx, bus.CallConsumer("lookup", version))
		if err != nil {
			return 0, err
		}
		return queue.NumPending, nil
	}, func(n uint64) bool { return n == 1 })
}

// awaitHeard returns once the marker's worker knows of every order so far. Orders reach it in
// sequence, so it does when it gives back a call to the marker, which is switched off last.
func (f *fleet) awaitHeard(marker string) {
	f.do(f.op.Disable(f.Ctx, rollout.Order{Skill: marker, By: "dana"}))
	rollouttest.Until(f.Bed, func() (int, error) {
		queue, err := f.Bus.Calls.Consumer(f.Ctx, bus.CallConsumer(marker, "1.0.0"))
		if err != nil {
			return 0, err
		}
		if queue.NumPending == 0 && queue.NumAckPending == 0 {
			_, err = f.Bus.StartCall(&wire.Call{Session: wire.Session{App: f.App, ID: marker}, ID: nuid.Next(), Dispatch: 1,
				Skill: marker, Version: "1.0.0", Arguments: []byte(`{"text":""}`)})
		}
		return queue.NumRedelivered, err
	}, func(n int) bool { return n > 0 })
}

func TestWhatIsSwitchedOffStartsNoQueuedCall(t *testing.T) {
	for name, c := range map[string]struct {
		off  func(rollout.Operator, context.Context, rollout.Order) (catalog.Change, error)
		of   string
		code skill.Code
	}{
		"the skill":  {rollout.Operator.Disable, "", skill.ServiceUnavailable},
		"a version":  {rollout.Operator.Disable, "2.0.0", ""},
		"a rollback": {rollout.Operator.Rollback, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			next, entered, open := f.blocked("2.0.0")
			old := f.Skill("lookup", "side_effects: write\napproval: none", nil)
			f.serve(old)
			f.Skills(next.Skill, f.Skill("marker", "", nil).Skill)
			f.await(func(v *catalog.View) bool {
				return v.Skill("marker").Route(wire.Session{}) != nil && len(v.Version("marker", "1.0.0").Workers) > 0 && v.Version("lookup", "2.0.0") != nil
			})
			f.Agent("")
			f.backlog("2.0.0", entered)
			f.do(c.off(f.op, f.Ctx, order(c.of)))
			f.awaitHeard("marker")
			f.Until(func() error { // a call made before the agent worker has heard waits behind the blocked one
				ctx, cancel := context.WithTimeout(f.Ctx, time.Second)
				defer cancel()
				f.sessions++
				_, err := f.Session(fmt.Sprint("later", f.sessions)).Ask(ctx, event.Request{Skill: "lookup", Arguments: []byte(`{"text":""}`)})
				return err
			})
			close(open)
			running, queued := f.Await("running", event.Reply, "a"), f.Await("queued", event.Reply, "a")
			code := ""
			if queued.Error != nil {
				code = queued.Error.Code
			}
			if running.Status != event.OK || code != string(c.code) || next.Runs.Load() != 1 {
				t.Errorf("it ran %d times; the replies are %s and %s", next.Runs.Load(), wire.JSON(running), wire.JSON(queued))
			}
		})
	}
}

func TestAnApprovalDoesNotRunADisabledSkill(t *testing.T) {
	f := newFleet(t)
	s := f.Skill("lookup", "side_effects: write", nil)
	f.serve(s)
	f.Agent("")
	f.Submit("s", event.Request{ID: "a", Skill: "lookup", Arguments: []byte(`{"text":""}`)})
	asked := f.Await("s", event.ApprovalNeeded, "a")
	f.do(f.op.Disable(f.Ctx, order("")))
	f.Must(f.Session("s").Approve(f.Ctx, asked.Call, nil))
	if reply := f.Await("s", event.Reply, "a"); reply.Status != event.Failed || s.Runs.Load() != 0 {
		t.Errorf("it ran %d times, and the reply is %s", s.Runs.Load(), wire.JSON(reply))
	}
}

func TestRetireDrainsAndThenRemoves(t *testing.T) {
	f := newFleet(t)
	s, entered, open := f.blocked("1.0.0")
	stop := f.serve(s)[0]
	f.Agent("")
	f.backlog("1.0.0", entered)
	retire := func() (rollout.Retirement, error) { return f.op.Retire(f.Ctx, order("1.0.0")) }
	if r, err := retire(); err != nil || r != (rollout.Retirement{Calls: 2, Workers: 1}) {
		t.Fatalf("%+v, %v", r, err)
	}
	close(open)
	if reply := f.Await("queued", event.Reply, "a"); reply.Status != event.OK {
		t.Errorf("the queued call ended as %s", wire.JSON(reply))
	}
	if r := rollouttest.Until(f.Bed, retire, func(r rollout.Retirement) bool { return r.Calls == 0 }); r.Removed {
		t.Error("it was removed from under its worker")
	}
	stop()
	rollouttest.Until(f.Bed, retire, func(r rollout.Retirement) bool { return r.Removed })
	f.await(func(v *catalog.View) bool { return v.Skill("lookup") == nil })
	history, _ := f.op.History("lookup")
	if _, err := f.Bus.Calls.Consumer(f.Ctx, bus.CallConsumer("lookup", "1.0.0")); !bus.Missing(err) || len(history) != 1 {
		t.Errorf("its consumer gives %v, and its history is %+v", err, history)
	}
	f.serve(s)
	f.wantShares("1.0.0:retired:0")
}

func TestOrders(t *testing.T) {
	f := newFleet(t)
	stops := f.serve(f.Skill("lookup", "", nil), f.Skill("lookup", "version: 1.10.0", nil), f.Skill("lookup", "version: 2.0.0\nstage: shadow", nil))
	type operation = func(context.Context, rollout.Order) (catalog.Change, error)
	set := func(s rollout.Setting) operation {
		return func(ctx context.Context, o rollout.Order) (catalog.Change, error) { return f.op.Set(ctx, o, s) }
	}
	for i, step := range []struct {
		do            operation
		version, want string
	}{
		{set(rollout.Setting{}), "2.0.0", "give a stage"},
		{set(rollout.Setting{Traffic: new(math.NaN())}), "2.0.0", "from 0 to 100"},
		{set(rollout.Setting{Traffic: new(101.0)}), "2.0.0", "from 0 to 100"},
		{set(rollout.Setting{Traffic: new(5.0), Stage: skill.StageShadow}), "2.0.0", "no other setting"},
		{set(rollout.Setting{Stage: "beta"}), "2.0.0", "want live, shadow or disabled"},
		{set(rollout.Setting{Traffic: new(5.0)}), "3.0.0", "which has 2.0.0, 1.10.0, 1.0.0"},
		{set(rollout.Setting{Traffic: new(5.0)}), "1.0.0", "below the stable version"},
		{set(rollout.Setting{Traffic: new(5.0)}), "2.0.0", "2.0.0:live:5 1.10.0:live:95"},
		{f.op.Disable, "2.0.0", "2.0.0:disabled:0 1.10.0:live:100"},
		{f.op.Enable, "2.0.0", "2.0.0:live:5 1.10.0:live:95"},
		{f.op.Disable, "", "2.0.0:disabled:0 1.10.0:disabled:0"},
		{f.op.Promote, "2.0.0", "enable it first"},
		{f.op.Enable, "", "2.0.0:live:5 1.10.0:live:95"},
		{f.op.Rollback, "", "2.0.0:live:0 1.10.0:live:100"},
		{f.op.Rollback, "", "rolled back already"},
		{set(rollout.Setting{Stage: skill.StageLive}), "2.0.0", "was rolled back"},
		{f.op.Promote, "", "name the version"},
		{f.op.Promote, "2.0.0", "2.0.0:live:100 1.10.0:live:0"},
		{f.op.Promote, "1.0.0", "2.0.0:live:0 1.10.0:live:0 1.0.0:live:100"},
		{f.op.Rollback, "1.0.0", "disable the skill"},
		{f.op.Promote, "1.10.0", "1.10.0:live:100 1.0.0:live:0"},
	} {
		_, err := step.do(f.Ctx, order(step.version))
		got := f.shares()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, step.want) || err != nil && !errors.Is(err, rollout.ErrRefused) && !errors.Is(err, catalog.ErrUnknown) {
			t.Fatalf("step %d gives %q, want %q", i, got, step.want)
		}
	}
	stops[0]()
	f.await(func(v *catalog.View) bool { return len(v.Version("lookup", "1.0.0").Workers) == 0 })
	for version, do := range map[string]operation{"1.0.0": f.op.Promote, "1.10.0": f.op.Rollback} {
		if _, err := do(f.Ctx, order(version)); !errors.Is(err, rollout.ErrRefused) {
			t.Errorf("leaving no worker, by way of %s, gives %v", version, err)
		}
	}
}

func TestNoChangeIsLostInARace(t *testing.T) {
	f := newFleet(t)
	f.serve(f.Skill("lookup", "", nil))
	var operators sync.WaitGroup
	for range 12 {
		operators.Go(func() {
			if _, err := f.op.Disable(f.Ctx, order("")); err != nil {
				t.Error(err)
			}
		})
	}
	operators.Wait()
	if history, _ := f.op.History("lookup"); len(history) != 12 || history[11].Revision != 12 {
		t.Errorf("the history is %+v", history)
	}
}
