package shadow

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// copyable reports whether a live call has an outcome worth comparing, and whether its user may call the shadow.
func copyable(before *session.State, e stats.Ending, v *catalog.Version) bool {
	rerun := e.Replaced && e.Call.Terms.Rerun // the stable version's outcome is still to come
	return e.Outcome != nil && !rerun && !e.Call.Stopping && e.Outcome.Code != skill.QuotaExceeded && e.Outcome.Code != skill.AlreadyDone &&
		e.Call.Version != v.Version && before.OriginOf(e.Call).User.HasAny(v.Roles)
}

// copy gives a shadow version a call that the live one has ended, and stores how the two compare.
func (s records) copy(ctx context.Context, from origin, view *catalog.View, v *catalog.Version, before *session.State, e stats.Ending) (err error) {
	c, by := e.Call, before.OriginOf(e.Call)
	var answer wire.Mirrored
	live := view.Version(c.Skill, c.Version)
	if len(v.Dependencies) > 0 && (live == nil || !slices.Equal(live.Injects, v.Injects)) { // a shadow's dependencies never run
		answer.Outcome = check(v, c.Arguments)
	} else if answer, err = s.mirror(ctx, v, callTo(v, from.session, before, *c, by)); err != nil {
		return err
	}
	hide := newMask(view, v.Name)
	for _, doc := range []json.RawMessage{c.Arguments, e.Outcome.Data, answer.Outcome.Data} {
		hide.learn(v.Name, doc)
	}
	call := Call{ID: c.ID, Arguments: hide.value(c.Arguments), Executed: answer.Executed,
		Shadow: hide.result(answer.Outcome, answer.Took), Live: new(hide.result(*e.Outcome, e.Took))}
	if answer.Executed {
		call.Differences = compare(e.Outcome, &answer, v.Shadow.Ignore, hide)
	}
	return s.put(ctx, from, v.Name, Record{Request: by.ID, Version: v.Version, Calls: []Call{call}})
}

// callTo has the session machine word a call as it would if the shadow were live, so that it gets the context that its manifest asks for.
func callTo(v *catalog.Version, id wire.Session, s *session.State, c session.Call, by *session.Origin) *wire.Call {
	sent := &session.Call{Opened: session.Opened{ID: c.ID, Skill: v.Name, Arguments: c.Arguments}, Injected: c.Injected, Origin: by,
		Phase: session.Sent, Version: v.Version, Dispatch: 1, Terms: session.Terms{ContextTurns: v.ContextTurns, ContextSummary: v.ContextSummary}}
	alone := session.State{History: s.History, Summary: s.Summary, Values: s.Values, Calls: []*session.Call{sent}}
	return alone.Owed(id, sent.Cause)[0].(session.Send).Call
}

// answerGrace is how long past its timeout a shadow's worker has to answer.
const answerGrace = 3 * time.Second

// mirror sends a shadow call. Whether it runs is for the skill's worker to decide.
func (s records) mirror(ctx context.Context, v *catalog.Version, c *wire.Call) (wire.Mirrored, error) {
	limited, cancel := context.WithTimeout(ctx, v.Timeout.Duration()+answerGrace)
	defer cancel()
	began := time.Now()
	answer, err := s.bus.Mirror(limited, c)
	answer.Took = time.Since(began) // with the way there and back, as a live call's time is
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		answer.Executed, answer.Outcome = v.Harmless() || v.DryRun, wire.Failure(skill.Timeout, "the shadow's worker did not answer")
	case err != nil:
		return answer, err
	case answer.Dropped:
		return answer, errSkipped
	}
	return answer, nil
}

// check stands in for a call that is not sent.
func check(v *catalog.Version, arguments json.RawMessage) wire.Outcome {
	if _, err := schema.Conform(v.InputSchema, arguments); err != nil {
		return wire.Failure(skill.InputInvalid, "%v", err)
	}
	return wire.Outcome{Result: skill.OK(nil)}
}
