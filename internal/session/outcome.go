package session

import (
	"cmp"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func (r Report) decide(d *decision) {
	switch c := d.Call(r.Call); {
	case c == nil || c.Dispatch != r.Dispatch:
	case r.Progress != "":
		if (c.Phase == Sent || c.Phase == Pending) && r.ProgressAt > c.ProgressAt {
			d.announce(event.Event{Type: event.Progress, Request: d.OriginOf(c).ID, Call: c.ID, Skill: c.Skill, Text: r.Progress})
			d.fact(Fact{Progressed: &Progressed{Call: c.ID, At: r.ProgressAt}})
		}
	case c.Phase != Sent:
	case r.Stranded:
		d.redirect(c)
	case r.Outcome == nil:
	case r.Outcome.Status == skill.StatusPending:
		d.pend(c)
	default:
		d.conclude(c, *r.Outcome)
	}
}

// redirect sends a call whose version has lost its workers to the version that serves now.
func (d *decision) redirect(c *Call) {
	switch m, canary, refusal := d.route(c); {
	case refusal != nil:
		d.abandon(c, *refusal)
	case c.Approved || !m.NeedsApproval():
		d.send(c, m, canary)
	case c.Stopping:
		d.abandon(c, cancelled)
	default:
		d.change(c, Change{Phase: Ready})
	}
}

func (d *decision) pend(c *Call) {
	switch {
	case c.Outcome != nil:
		d.endPending(c, *c.Outcome)
	case c.Stopping:
		d.endPending(c, unfinished(c, skill.Cancelled, "was cancelled while it was pending"))
	default:
		m := d.manifest(c)
		d.change(c, Change{Phase: Pending, Until: d.record.At.Add(cmp.Or(m.PendingTimeout.Duration(), defaultApprovalWait))})
	}
}

// endPending concludes a call that its skill left pending. No skill worker has seen the outcome,
// so a once_per mark must be told of it. An erased session's marks are kept anyway.
func (d *decision) endPending(c *Call, o wire.Outcome) {
	if c.Terms.Once && !d.Erasing {
		sent := d.outgoing(d.env.Session(), c)
		d.fact(Fact{Settled: &Settled{Outcome: o, Call: wire.Call{Session: sent.Session, Request: sent.Request, ID: c.ID,
			Dispatch: c.Dispatch, Skill: c.Skill, Version: c.Version, Arguments: c.Arguments, Claim: cmp.Or(sent.Claim, c.ID)}}})
		d.do(Settle(d.Settlements[len(d.Settlements)-1]))
	}
	d.conclude(c, o)
}

// conclude decides what follows from the outcome of a call's own run.
func (d *decision) conclude(c *Call, o wire.Outcome) {
	m := d.manifest(c)
	if o.Code.Fault() && d.rerun(c) {
		return
	}
	if c.Plan != nil && o.Status == skill.StatusOK {
		d.change(c, Change{Phase: Stepping, Arguments: conformed(m, c)})
		return
	}
	if o.Code == skill.OutcomeUnknown { // so that its fingerprint is that of the arguments as they ran
		d.change(c, Change{Phase: Ready, Arguments: conformed(m, c)})
	}
	switch {
	case c.Stopping && c.Terms.Cancel == skill.CancelRollback && m.RollbackSkill != "" && mayHaveActed(&o) && !o.Cached && !d.Erasing:
		d.change(c, Change{Phase: Undoing, Outcome: &cancelled})
		d.open(Opened{Skill: m.RollbackSkill, Arguments: d.argumentsFor(m.RollbackSkill, c.Arguments), Parent: c.ID, Role: Rollback})
	case c.Stopping || !unavailable(&o):
		d.finish(c, o)
	default:
		d.standIn(c, o)
	}
}

func unavailable(o *wire.Outcome) bool {
	return o.Code == skill.ServiceUnavailable || o.Code == skill.Timeout
}

// standIn starts on the manifest's fallbacks for a call that was unavailable.
func (d *decision) standIn(c *Call, o wire.Outcome) bool {
	m := d.manifest(c)
	if m.FallbackSkill == "" || c.Terms.Effectful {
		return d.giveUp(c, o)
	}
	d.change(c, Change{Phase: FallingBack, Outcome: &o})
	d.open(Opened{Skill: m.FallbackSkill, Arguments: d.argumentsFor(m.FallbackSkill, c.Arguments), Parent: c.ID, Role: Fallback})
	return true
}

// rerun sends a call that a canary failed to the stable version. One that was pending stays
// failed: a call has one timer, and a late command about the first wait could undo the second's.
func (d *decision) rerun(c *Call) bool {
	if !c.Terms.Rerun || c.Stopping || c.Phase != Sent || c.Outcome != nil {
		return false
	}
	stable, _ := d.env.Route(c.Skill, true)
	if stable == nil || !stable.Harmless() || !d.OriginOf(c).User.HasAny(stable.Roles) || stable.NeedsApproval() && !c.Approved {
		return false
	}
	d.send(c, stable, false)
	return true
}

// manifest is that of the call's version or, once that has left the catalog, of the one that serves now.
func (d *decision) manifest(c *Call) *skill.Manifest {
	if m := d.env.Manifest(c.Skill, c.Version); m != nil {
		return m
	}
	m, _ := d.env.Route(c.Skill, true)
	return cmp.Or(m, &skill.Manifest{})
}

func conformed(m *skill.Manifest, c *Call) []byte {
	arguments, _ := schema.Conform(m.InputSchema, c.Arguments) // nil keeps them as they are
	return arguments
}

func mayHaveActed(o *wire.Outcome) bool {
	interrupted := o.Attempts > 0 && (o.Code == skill.Cancelled || o.Code == skill.Timeout || o.Code == skill.ExecutionFailed)
	return o.Status == skill.StatusOK || o.Code == skill.OutcomeUnknown || o.Code == skill.OutputInvalid || interrupted
}

// replayed reports whether once_per gave the call an earlier call's result. That effect is not this call's to undo.
func replayed(c *Call) bool { return c.Terms.Effectful && c.Outcome.Cached }

// fallBack ends a call with its fallback skill's result, if that did any better.
func (d *decision) fallBack(c *Call) bool {
	children, settled := d.settled(c)
	if !settled {
		return false
	}
	spare := children[len(children)-1]
	if o := *spare.Outcome; o.Status == skill.StatusOK || !o.Code.Fault() && spare.Dispatch > 0 && o.Code != skill.InputInvalid {
		o.Usage = event.Usage{} // counted when the child ended
		return d.finish(c, o)
	}
	return d.giveUp(c, *c.Outcome)
}

// giveUp ends an unavailable call in the manifest's own words, and hands it to a person if the manifest says so.
func (d *decision) giveUp(c *Call, o wire.Outcome) bool {
	m := d.manifest(c)
	if words := strings.TrimSpace(m.FallbackMessage + " " + m.Handoff); words != "" {
		o.Message, o.Suggestion = words, "Tell the user this."
	}
	if m.Handoff != "" && !c.Stopping {
		handoff := Handoff{Request: d.OriginOf(c).ID, Call: c.ID, Skill: c.Skill, Cause: d.record.Carrier}
		d.fact(Fact{HandedOff: &handoff})
		d.do(Alert(handoff))
	}
	return d.finish(c, o)
}

// finish closes a call that the caller saw start.
func (d *decision) finish(c *Call, o wire.Outcome) bool {
	d.tellFinished(c, &o)
	return d.close(c, o)
}

// tellFinished announces a call's end unless the record has another event: that is not worth a write.
func (d *decision) tellFinished(c *Call, o *wire.Outcome) {
	request := d.OriginOf(c).ID
	if has := &d.record.Event; c.Dispatch > 0 && (has.Type == "" || has.Type == event.CallFinished && has.Request == request) {
		d.announce(event.Event{Type: event.CallFinished, Request: request,
			Calls: []event.Call{{ID: c.ID, Skill: c.Skill, ErrorCode: string(o.Code)}}})
	}
}

var cancelled = wire.Failure(skill.Cancelled, "the call was cancelled")

// abandon closes a call that will not be sent. If an effectful one was sent before, it may have run.
func (d *decision) abandon(c *Call, o wire.Outcome) bool {
	if c.Dispatch > 0 {
		o = unfinished(c, o.Code, "lost its workers and cannot be sent again")
	}
	return d.finish(c, o)
}

// unfinished is the outcome of a call that was under way and is waited for no longer.
func unfinished(c *Call, code skill.Code, what string) wire.Outcome {
	if c.Terms.Effectful {
		return wire.Failure(skill.OutcomeUnknown, "the call %s; it may or may not have taken effect", what)
	}
	o := wire.Failure(code, "the call %s", what)
	o.Attempts = 1
	return o
}

// stop cancels a call as its policy says, and with it its children. A rollback goes on, unless the session is being erased.
func (d *decision) stop(c *Call) {
	if c.Stopping || c.Phase == Done || d.Call(c.ID) == nil || c.Role == Rollback && !d.Erasing {
		return
	}
	d.fact(Fact{Stopped: c.ID})
	switch c.Phase {
	case New, Ready:
		d.abandon(c, cancelled)
	case Approving:
		d.do(ClearTimer{Call: c.ID, Approval: true})
		d.abandon(c, cancelled)
	case Pending:
		d.do(ClearTimer{Call: c.ID})
		d.endPending(c, unfinished(c, skill.Cancelled, "was cancelled while it was pending"))
	case Sent:
		commands := d.awaiting(d.env.Session(), c)
		if c.Terms.Effectful || c.Terms.Cancel != "" {
			d.do(commands...)
			return
		}
		d.do(commands[0]) // nothing hangs on how it ends, so it need not be waited for
		d.finish(c, cancelled)
	default:
		for _, child := range d.children(c) {
			d.stop(child)
		}
	}
}

// settled returns a call's children, and whether all of them are done.
func (s *State) settled(c *Call) (children []*Call, settled bool) {
	children = s.children(c)
	for _, child := range children {
		if child.Phase != Done {
			return children, false
		}
	}
	return children, true
}
