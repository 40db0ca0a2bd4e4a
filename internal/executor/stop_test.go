package executor

import (
	"context"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestAStoppingWorkerStaysAliveUntilItsWritesEnd(t *testing.T) {
	r, g := newRig(t), newGate()
	work := newBackend(skill.Manifest{Concurrency: 1}, g.pass)
	stop := r.start(Options{Sources: work.Sources})
	running, queued := r.send(r.call(`{}`, claimed)), r.send(r.call(`{}`, claimed))
	receive(r, g.entered)
	r.await(func(v *catalog.View) bool { return len(v.Workers) == 1 && len(v.Workers[0].Serves) == 1 })
	go stop()
	r.await(func(v *catalog.View) bool { return len(v.Workers) == 1 && len(v.Workers[0].Serves) == 0 })
	close(g.open)
	r.outcome(running, "")
	r.await(func(v *catalog.View) bool { return len(v.Workers) == 0 })
	work.wantAttempts(t, 1)
	r.start(Options{Sources: work.Sources})
	r.outcome(queued, "")
}

func TestAWriteThatOutlastsTheDrainIsUnknown(t *testing.T) {
	r, g := newRig(t), newGate()
	stop := r.start(Options{Sources: newBackend(skill.Manifest{}, g.pass).Sources, Drain: time.Millisecond})
	c := r.send(r.call(`{}`, claimed))
	receive(r, g.entered)
	stop()
	r.outcome(c, skill.OutcomeUnknown)
}

func TestARepeatableCallIsHandedBackWithItsCheckpoint(t *testing.T) {
	r, g := newRig(t), newGate()
	work := newBackend(skill.Manifest{Idempotent: true, Async: true, Quota: skill.Quota{PerUserPerDay: 2}}, func(ctx context.Context, c *skill.Call) skill.Result {
		if c.Context.Checkpoint != nil {
			return skill.OK(c.Context.Checkpoint)
		}
		if c.Checkpoint(make([]int, maxCheckpointBytes)) == nil || c.Checkpoint(4711) != nil {
			t.Error("want a large checkpoint refused and a small one stored")
		}
		return g.pass(ctx, c)
	})
	stop := r.start(Options{Sources: work.Sources})
	resumed, forestalled := r.send(r.call(`{}`, claimed)), r.send(r.call(`{}`, claimed))
	receive(r, g.entered)
	receive(r, g.entered)
	stop()

	claim, err := r.bus.Forestall(r.ctx, forestalled, wire.NotStarted(forestalled))
	r.must(err)
	equal(t, "the code of a write that timed out after it had begun", claim.Outcome.Code, skill.OutcomeUnknown)
	stop = r.start(Options{Sources: work.Sources})
	o := r.outcome(resumed, "")
	equal(t, "the checkpoint", string(o.Data), "4711")
	equal(t, "the number of attempts", o.Attempts, 2)
	r.outcome(forestalled, skill.OutcomeUnknown)
	stop()
	calls, err := r.bus.Calls.Info(r.ctx, "")
	r.must(err)
	equal(t, "the number of long calls left in the stream", calls.State.Msgs, 0)
	claims, err := r.bus.Claims.Info(r.ctx, "")
	r.must(err)
	equal(t, "the number of claims and checkpoints", claims.State.Msgs, 2)
}

func TestACallBetweenAttemptsIsHandedBackAtOnce(t *testing.T) {
	r, g := newRig(t), newGate()
	next := failing(skill.ServiceUnavailable)
	work := newBackend(skill.Manifest{Retry: skill.RetryPolicy{Initial: 3600}}, func(ctx context.Context, c *skill.Call) skill.Result {
		g.entered <- struct{}{}
		return next(ctx, c)
	})
	stop := r.start(Options{Sources: work.Sources, Drain: time.Hour})
	c := r.send(r.call(`{}`, claimed))
	receive(r, g.entered)
	stop()
	r.start(Options{Sources: work.Sources})
	r.outcome(c, "")
}
