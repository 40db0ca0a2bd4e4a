package executor

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// leave stores a claim as the rig's, written long ago. The rig is dead unless it appears in the catalog.
func (r *rig) leave(c *wire.Call, claim bus.Claim) {
	r.Helper()
	claim.Owner, claim.At = r.bus.ID, wire.Now().Add(-time.Hour)
	_, err := r.bus.Claims.Publish(r.ctx, bus.ClaimSubject(c.Session, c.ClaimName()), nil, wire.JSON(claim))
	r.must(err)
}

// endings passes on how each delivery ends.
type endings chan *wire.Outcome

func newEndings() endings { return make(endings, 1000) }

func (endings) Connected(*nats.Conn) {}

func (c endings) Delivered(*wire.Call, *skill.Manifest) (string, func(*wire.Outcome, bool)) {
	return "", func(o *wire.Outcome, _ bool) { c <- o }
}

func TestAnOutcomeIsReportedAgainAndNotRunAgain(t *testing.T) {
	r := newRig(t)
	work := r.serve(skill.Manifest{}, echo)
	for _, c := range []*wire.Call{r.call(`{"n":1}`, claimed), r.call(`{"n":1}`)} {
		r.ask(c, "")
		late := again(c)
		expired(late)
		equal(t, "the repeat's data", string(r.ask(late, "").Data), `{"n":1}`)
	}
	work.wantAttempts(t, 2)
}

func TestAForestalledOrExpiredCallNeverStarts(t *testing.T) {
	r := newRig(t)
	work := r.serve(skill.Manifest{}, echo)
	for _, c := range []*wire.Call{r.call(`{}`, claimed), r.call(`{}`)} {
		_, err := r.bus.Forestall(r.ctx, c, wire.Outcome{Result: cancelled})
		r.must(err)
		r.ask(c, skill.Cancelled)
	}
	late := r.call(`{}`, claimed, expired)
	r.ask(late, skill.ServiceUnavailable)
	late.StartBy = 0
	r.ask(again(late), skill.ServiceUnavailable)
	work.wantAttempts(t, 0)
}

func TestACallThatWaitedLooksForACancel(t *testing.T) {
	r := newRig(t)
	c := r.send(r.call(`{}`))
	_, err := r.bus.Forestall(r.ctx, c, wire.Outcome{Result: cancelled})
	r.must(err)
	<-time.After(longWait)
	work := r.serve(skill.Manifest{SideEffects: noOp}, echo)
	r.outcome(c, skill.Cancelled)
	work.wantAttempts(t, 0)
}

func TestAClaimIsTakenOverOnlyFromTheDead(t *testing.T) {
	r := newRig(t)
	owner := r.catalog.Appear(catalog.Presence{})
	r.await(func(v *catalog.View) bool { return v.Alive(r.bus.ID) })
	work := newBackend(skill.Manifest{Idempotent: true}, func(_ context.Context, c *skill.Call) skill.Result { return skill.OK(c.Context.Checkpoint) })
	ended := newEndings()
	r.start(Options{Sources: work.Sources, Observer: ended})
	steady := time.Now().Add(settling + 2*tendEvery)

	// The second was begun by a version that is not idempotent.
	resumable, lost := r.call(`{}`, claimed, expired), r.call(`{}`, claimed)
	r.leave(resumable, bus.Claim{Attempts: 1, Unsure: true})
	r.leave(lost, bus.Claim{Attempts: 1, Unsure: true, Unrepeatable: true})
	_, err := r.bus.Claims.Publish(r.ctx, bus.ClaimSubject(session, resumable.ID+".checkpoint"), nil, []byte(`{"checkpoint":4711}`))
	r.must(err)
	r.send(resumable)
	r.send(lost)
	for time.Now().Before(steady) {
		if o := receive(r, ended); o != nil {
			t.Fatalf("a living owner's call ended as %+v", o)
		}
	}
	owner.Stop()
	equal(t, "the checkpoint", string(r.outcome(resumable, "").Data), "4711")
	r.outcome(lost, skill.OutcomeUnknown)
	work.wantAttempts(t, 1)
}

func TestANewWorkerGivesOwnersTimeToBeHeard(t *testing.T) {
	r := newRig(t)
	c, began := r.call(`{}`, claimed), time.Now()
	r.leave(c, bus.Claim{Attempts: 1, Unsure: true, Unrepeatable: true})
	work := r.serve(skill.Manifest{}, echo)
	r.ask(c, skill.OutcomeUnknown)
	if took := time.Since(began); took < settling {
		t.Errorf("the owner was declared dead after %s", took)
	}
	work.wantAttempts(t, 0)
}

func TestAnOwnerThatLostItsClaimNeitherStartsNorReports(t *testing.T) {
	r, g := newRig(t), newGate()
	work := r.serve(skill.Manifest{Retry: quickly}, func(ctx context.Context, c *skill.Call) skill.Result {
		result := g.pass(ctx, c)
		if string(c.Arguments) == `{"retry":true}` {
			<-time.After(claimLease) // as long as a pause that could cost the claim
			return skill.Failure(skill.ServiceUnavailable, "busy")
		}
		return result
	})
	calls := []*wire.Call{r.send(r.call(`{}`, claimed)), r.send(r.call(`{"retry":true}`, claimed))}
	receive(r, g.entered)
	receive(r, g.entered)
	for _, c := range calls {
		r.leave(c, bus.Claim{Outcome: new(wire.Failure(skill.OutcomeUnknown, "taken over"))})
	}
	close(g.open)
	for _, c := range calls {
		equal(t, "the message", r.outcome(c, skill.OutcomeUnknown).Message, "taken over")
	}
	work.wantAttempts(t, 2)
}

func TestACallWhoseClaimCannotBeWrittenDoesNotRun(t *testing.T) {
	r, work, ended := newRig(t), newBackend(skill.Manifest{}, echo), newEndings()
	r.start(Options{Sources: work.Sources, Observer: ended})
	limit := func(bytes int64) {
		info, err := r.bus.Claims.Info(r.ctx, "")
		r.must(err)
		info.Config.MaxBytes = bytes
		_, err = r.bus.JS.UpdateStream(r.ctx, info.Config)
		r.must(err)
	}
	limit(1)
	c := r.send(r.call(`{}`, claimed))
	equal(t, "the outcome on a full disk", receive(r, ended), nil)
	work.wantAttempts(t, 0)
	limit(-1)
	r.outcome(c, "")
	work.wantAttempts(t, 1)
}

func TestARunningCallIsNotRunBesideItself(t *testing.T) {
	r, g := newRig(t), newGate()
	work := r.serve(skill.Manifest{}, g.pass)
	r.start(Options{Sources: work.Sources})
	c := r.send(r.call(`{}`, claimed))
	receive(r, g.entered)
	second, third := r.send(again(c)), r.send(again(again(c)))
	close(g.open)
	for _, each := range []*wire.Call{c, second, third} {
		r.outcome(each, "")
	}
	work.wantAttempts(t, 1)
}

func TestStopCall(t *testing.T) {
	for name, c := range map[string]struct {
		manifest skill.Manifest
		want     skill.Code
	}{"read": {skill.Manifest{SideEffects: noOp}, skill.Cancelled}, "write": {skill.Manifest{}, skill.OutcomeUnknown}} {
		t.Run(name, func(t *testing.T) {
			r, g := newRig(t), newGate()
			work := r.serve(c.manifest, g.pass)
			running, early := r.send(r.call(`{}`)), r.call(`{}`)
			receive(r, g.entered)
			r.bus.Signal(bus.StopCall, bus.Signal{Session: session, Call: early.ID})
			r.bus.Signal(bus.StopCall, bus.Signal{Session: session, Call: running.ID})
			r.outcome(running, c.want)
			r.ask(early, skill.Cancelled)
			work.wantAttempts(t, 1)
		})
	}
}

func TestACallThatKeepsLosingWorkersEnds(t *testing.T) {
	r := newRig(t)
	work := r.serve(skill.Manifest{Idempotent: true, Retry: skill.RetryPolicy{MaxAttempts: 1}}, echo)
	for claim, want := range map[bus.Claim]skill.Code{
		{Attempts: 10, Unsure: true}:             "",
		{Attempts: 11, Unsure: true, Idle: true}: "",
		{Attempts: 11, Unsure: true}:             skill.OutcomeUnknown,
		{Attempts: 11}:                           skill.ExecutionFailed,
	} {
		c := r.call(`{}`, claimed)
		r.leave(c, claim)
		r.ask(c, want)
	}
	work.wantAttempts(t, 2)
}

func TestAHarmlessCallIsClaimedOnceItKeepsComingBack(t *testing.T) {
	j := &job{Call: wire.Call{ID: "c", Dispatch: 2}, msg: &bus.Msg{Redelivered: true, Stored: bus.Stored{Time: time.Now()}}}
	j.skill = &Skill{Manifest: skill.Manifest{SideEffects: noOp}}
	equal(t, "a young call's claim", claimFor(j), nil)
	j.msg.Time = time.Now().Add(-time.Minute)
	equal(t, "an old call's claim", claimFor(j).name, "c-2")
	j.msg.Redelivered = false
	equal(t, "the claim of a call that only waited", claimFor(j), nil)
}
