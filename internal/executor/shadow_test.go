package executor

import (
	"context"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func (r *rig) mirror(arguments string) wire.Mirrored {
	answer, err := r.bus.Mirror(r.ctx, r.call(arguments, claimed))
	if err != nil {
		r.Error(err)
	}
	return answer
}

func TestAShadowCallRunsOnlyWhatIsHarmless(t *testing.T) {
	for name, c := range map[string]struct {
		manifest skill.Manifest
		data     string
	}{
		"no_op":   {skill.Manifest{SideEffects: noOp}, `{"dry":false,"pin":"***"}`},
		"dry run": {skill.Manifest{DryRun: true}, `{"dry":true,"pin":"***"}`},
		"costly":  {skill.Manifest{SideEffects: skill.Effects{skill.NoOp, skill.Costly}}, ""},
		"write":   {skill.Manifest{Idempotent: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, m := newRig(t), c.manifest
			m.InputSchema, m.Sensitive = countSchema, []string{"pin"}
			work := r.serve(m, func(_ context.Context, c *skill.Call) skill.Result {
				if c.Context.IdempotencyKey == c.Context.CallID {
					t.Error("a shadow call has the real call's key")
				}
				return skill.OK(wire.JSON(map[string]any{"dry": c.Context.DryRun, "pin": 1234}))
			})
			equal(t, "the code for bad arguments", r.mirror(`{}`).Outcome.Code, skill.InputInvalid)
			answer := r.mirror(`{"n":1}`)
			equal(t, "the data", string(answer.Outcome.Data), c.data)
			equal(t, "executed", answer.Executed, c.data != "")
			equal(t, "whether it ran", work.attempts.Load() > 0, answer.Executed)
		})
	}
}

func TestShadowCallsLeaveRealOnesAlone(t *testing.T) {
	r, g, m := newRig(t), newGate(), fragile(3600)
	m.Concurrency, m.Quota.PerMinute = 1, 1
	large := wire.JSON(strings.Repeat("x", wire.MaxInlineData))
	equal(t, "dropped with no worker", r.mirror(`{}`).Dropped, true)
	r.serve(m, func(ctx context.Context, c *skill.Call) skill.Result {
		switch string(c.Arguments) {
		case `{"do":"hang"}`:
			return g.pass(ctx, c)
		case `{"do":"fail"}`:
			return skill.Failure(skill.Timeout, "slow")
		}
		return skill.OK(large)
	})
	for range 3 {
		equal(t, "the number of attempts", r.mirror(`{"do":"fail"}`).Outcome.Attempts, 1)
	}
	if a := r.mirror(`{}`); a.Hash != digest(large) || a.Outcome.Size != len(large) || a.Outcome.Data != nil || a.Outcome.Object != "" {
		t.Errorf("large data came back with hash %q and size %d", a.Hash, a.Outcome.Size)
	}
	answers := make(chan wire.Mirrored)
	for range shadowSlots {
		go func() { answers <- r.mirror(`{"do":"hang"}`) }()
		receive(r, g.entered)
	}
	equal(t, "dropped with no room", r.mirror(`{}`).Dropped, true)
	r.ask(r.call(`{}`), "")
	close(g.open)
	for range shadowSlots {
		receive(r, answers)
	}
}

func TestAnEffectfulShadowNeverRunsFromItsQueue(t *testing.T) {
	r := newRig(t)
	work := r.serve(skill.Manifest{Stage: skill.StageShadow, DryRun: true}, echo)
	c := r.send(r.call(`{}`, claimed))
	equal(t, "stranded", r.report(c).Stranded, true)
	work.wantAttempts(t, 0)
	claim, err := r.bus.ReadClaim(r.ctx, session, c.Claim)
	r.must(err)
	equal(t, "the claim's revision", claim.Revision, 0)
}
