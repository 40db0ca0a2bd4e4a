package executor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

var oncePerN = skill.Manifest{InputSchema: countSchema, OncePer: []string{"n"}, Retry: skill.RetryPolicy{MaxAttempts: 1}}

func TestEqualCallsAreOneCall(t *testing.T) {
	r, g := newRig(t), newGate()
	work := r.serve(oncePerN, g.pass)
	r.start(Options{Sources: work.Sources})
	var calls []*wire.Call
	for i, n := range []string{"10", "10.0", "1e1", `"10"`, "10", "10"} {
		calls = append(calls, r.send(r.call(fmt.Sprintf(`{"n":%s,"i":%d}`, n, i), claimed, by("ann@example.com"), in(fmt.Sprint("s", i)))))
	}
	receive(r, g.entered)
	close(g.open)
	first := string(r.outcome(calls[0], "").Data)
	for _, c := range calls[1:] {
		equal(t, "an equal call's data", string(r.outcome(c, "").Data), first)
	}
	equal(t, "another user's data", string(r.ask(r.call(`{"n":10}`, by("bob")), skill.AlreadyDone).Data), "")
	work.wantAttempts(t, 1)

	r.must(r.bus.Once.RemoveUntil(r.ctx, bus.Once.Subject("shop", "*", "*"), time.Now()))
	r.ask(r.call(`{"n":10}`, by("ann@example.com")), skill.AlreadyDone)
	mark, err := r.bus.Once.Last(r.ctx, bus.Once.Subject("shop", "*"))
	r.must(err)
	equal(t, "the user's id in the mark", strings.Contains(string(mark.Data), "ann@"), false)

	r.ask(r.call(`{"n":11}`), "")
	r.ask(r.call(`{"n":10}`, func(c *wire.Call) { c.Session.App = "bank" }), "")
	work.wantAttempts(t, 3)
}

func TestAMarkIsFreedOnlyIfNothingWasDone(t *testing.T) {
	r := newRig(t)
	work := r.serve(oncePerN, failing(skill.ServiceUnavailable, skill.NotFound, skill.Timeout))
	for _, want := range []skill.Code{skill.ServiceUnavailable, skill.NotFound, skill.OutcomeUnknown, skill.OutcomeUnknown} {
		r.ask(r.call(`{"n":1}`), want)
	}
	work.wantAttempts(t, 3)
}

func TestAPendingCallKeepsItsMark(t *testing.T) {
	r := newRig(t)
	work := r.serve(oncePerN, returning(skill.Result{Status: skill.StatusPending}))
	equal(t, "the status", r.ask(r.call(`{"n":1}`), "").Status, skill.StatusPending)
	r.ask(r.call(`{"n":1}`), skill.AlreadyDone)
	work.wantAttempts(t, 1)
}

func TestALargeResultIsReplayedWithoutItsObject(t *testing.T) {
	r := newRig(t)
	r.serve(oncePerN, returning(skill.OK(wire.JSON(strings.Repeat("x", wire.MaxInlineData)))))
	first, second := r.ask(r.call(`{"n":1}`), ""), r.ask(r.call(`{"n":1}`, in("s2")), "")
	if first.Object == "" || second.Object != "" || second.Preview != first.Preview {
		t.Errorf("the objects are %q and %q", first.Object, second.Object)
	}
}

// The first call's worker died between its last two writes.
func TestAMarkLeftRunningIsSettledFromItsClaim(t *testing.T) {
	r := newRig(t)
	work := r.serve(oncePerN, echo)
	leave := func(arguments string, o wire.Outcome) *wire.Call {
		first := r.call(arguments, claimed, in("first"))
		key := onceKey("work", oncePerN.OncePer, first.Arguments)
		mark := storedMark{State: markRunning, Session: "first", Claim: first.Claim, User: digest([]byte(key))}
		_, err := r.bus.Once.Publish(r.ctx, bus.Once.Subject("shop", key), nil, wire.JSON(mark))
		r.must(err)
		r.leave(first, bus.Claim{Outcome: &o})
		return first
	}
	done := wire.Outcome{Result: skill.OK([]byte(`"done"`))}
	leave(`{"n":1}`, done)
	equal(t, "the data", string(r.ask(r.call(`{"n":1}`), "").Data), `"done"`)

	// An erased claim reads as cancelled, which must not free the mark.
	erased := leave(`{"n":2}`, done)
	leave(`{"n":3}`, done)
	r.must(r.bus.BlankClaims(r.ctx, erased.Session, time.Now()))
	r.ask(erased, skill.Cancelled)
	r.ask(r.call(`{"n":2}`), skill.AlreadyDone)
	r.ask(r.call(`{"n":3}`), skill.AlreadyDone)
	work.wantAttempts(t, 0)

	leave(`{"n":4}`, wire.Failure(skill.ServiceUnavailable, "busy"))
	r.ask(r.call(`{"n":4}`), "")
	work.wantAttempts(t, 1)
}

func TestARefusedRetryDoesNotFreeTheMark(t *testing.T) {
	r, m := newRig(t), oncePerN
	m.Idempotent, m.Retry = true, quickly
	work := r.serve(m, failing(skill.Timeout, skill.InputInvalid))
	r.ask(r.call(`{"n":1}`), skill.OutcomeUnknown)
	r.ask(r.call(`{"n":1}`), skill.OutcomeUnknown)
	work.wantAttempts(t, 2)
}
