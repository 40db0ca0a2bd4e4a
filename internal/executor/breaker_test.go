package executor

import (
	"context"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func fragile(open skill.Seconds) skill.Manifest {
	return skill.Manifest{SideEffects: noOp, Retry: skill.RetryPolicy{MaxAttempts: 1}, Breaker: skill.Breaker{Failures: 2, Open: open}}
}

func healthy(n int) func(*catalog.View) bool {
	return func(v *catalog.View) bool {
		work := v.Version("work", "1.0.0")
		return work != nil && len(work.Workers) > 0 && len(work.Healthy) == n
	}
}

func (r *rig) alerts(kind event.AlertKind) (alerts []event.Alert) {
	for m, err := range r.bus.Alerts.Walk(r.ctx, bus.AlertSubject(kind), 0) {
		r.must(err)
		var a event.Alert
		r.must(wire.Unmarshal(m.Data, &a))
		alerts = append(alerts, a)
	}
	return alerts
}

func TestWithNoHealthyWorkerCallsFailAtOnce(t *testing.T) {
	r := newRig(t)
	work := newBackend(fragile(3600), failing(skill.Timeout, skill.NotFound, skill.Timeout, skill.InputInvalid, skill.Timeout))
	stop := r.start(Options{Sources: work.Sources})
	for _, want := range []skill.Code{skill.Timeout, skill.NotFound, skill.Timeout, skill.InputInvalid, skill.Timeout, skill.ServiceUnavailable} {
		r.ask(r.call(`{}`), want)
	}
	work.wantAttempts(t, 5)
	r.await(healthy(0))
	stop()
	equal(t, "the number of alerts", len(r.alerts(event.AlertBreakerOpen)), 1)
}

func TestABrokenWorkerLeavesCallsToAHealthyOne(t *testing.T) {
	r := newRig(t)
	bad := r.serve(fragile(3600), returning(skill.Failure(skill.Timeout, "slow")))
	r.ask(r.call(`{}`), skill.Timeout)
	r.ask(r.call(`{}`), skill.Timeout)
	r.serve(fragile(3600), echo)
	for r.ctx.Err() == nil && r.report(r.send(r.call(`{}`))).Outcome.Code != "" { //nolint:revive // until the new worker takes one
	}
	for range 20 {
		r.ask(r.call(`{}`), "")
	}
	bad.wantAttempts(t, 2)
}

func TestAsyncCallsWaitOutAnOpenBreaker(t *testing.T) {
	r, m := newRig(t), fragile(0.3)
	m.Async = true
	work := r.serve(m, failing(skill.Timeout, skill.Timeout))
	r.ask(r.call(`{}`, claimed), skill.Timeout)
	r.ask(r.call(`{}`, claimed), skill.Timeout)
	for _, c := range []*wire.Call{r.send(r.call(`{}`, claimed)), r.send(r.call(`{}`, claimed)), r.send(r.call(`{}`, claimed))} {
		r.outcome(c, "")
	}
	work.wantAttempts(t, 5)
	r.await(healthy(1))
}

func TestSlowCallsRaiseOneAlert(t *testing.T) {
	r := newRig(t)
	m := skill.Manifest{SideEffects: noOp, Timeout: 0.01, Retry: quickly}
	stop := r.start(Options{Sources: newBackend(m, func(ctx context.Context, _ *skill.Call) skill.Result {
		<-ctx.Done()
		return skill.Failure(skill.Timeout, "slow")
	}).Sources})
	equal(t, "the number of attempts", r.ask(r.call(`{}`), skill.Timeout).Attempts, 3)
	stop()
	if alerts := r.alerts(event.AlertSlowCall); len(alerts) != 1 || alerts[0].Skill != "work" || alerts[0].Call != "c1" {
		t.Errorf("the alerts are %+v", alerts)
	}
}
