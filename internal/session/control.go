package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/redact"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// control acts on a control message. Even one that changes nothing is recorded as admitted,
// or it would be judged again, against a later state, whenever it is read again.
func (d *decision) control(m Message) {
	c, err := event.ParseControl(m.Body)
	if err != nil {
		d.do(Complain{fmt.Errorf("unusable control message: %w", err)})
		return
	}
	if c.Action == event.Recall {
		d.recall(c.Request)
		return
	}
	d.fact(Fact{Admitted: &m.Cursor})
	call := d.Call(c.Call)
	if call != nil && c.Request != "" && c.Request != c.Call && c.Request != d.OriginOf(call).ID {
		call = nil
	}
	switch c.Action {
	case event.Approve, event.Deny:
		d.resolve(call, &c, m.At)
	case event.Cancel:
		d.cancel(call, &c)
	case event.Complete:
		d.complete(call, &c)
	case event.Feedback:
		if after, answered := d.Recent.Find(c.Request); answered {
			d.fact(Fact{Feedback: &Feedback{Request: c.Request, Score: *c.Score, Reason: c.Reason, After: after}})
		}
	case event.Erase:
		d.erase(&c)
	}
}

// resolve takes the first allowed answer to an approval that was given in time.
func (d *decision) resolve(c *Call, answer *event.Control, at wire.Instant) {
	if c == nil || c.Phase != Approving {
		if named := d.Call(answer.Call); event.CheckName("call", answer.Call) == nil && (named == nil || named.Approved || named.Phase == Done) {
			d.do(ClearTimer{Call: answer.Call, Approval: true}) // a crash may have left it listed
		}
		return
	}
	if at > c.Until {
		return // the timer is about to deny it
	}
	origin, approve := d.OriginOf(c), answer.Action == event.Approve
	if problem := mayAnswer(answer.By, origin.User, c.Approvers, approve); problem != "" {
		d.announce(event.Event{Type: event.ApprovalRefused, Request: origin.ID, Call: c.ID, By: answer.By, Text: problem})
		d.fact(Fact{Refused: c.ID})
		return
	}
	d.settleApproval(c, approve, answer.By, answer.Reason)
}

// mayAnswer says why someone may not answer an approval, or returns "". Users may always deny their own.
func mayAnswer(by, user *event.User, roles []string, approve bool) string {
	own := by.Key() != "" && by.Key() == user.Key()
	switch {
	case len(roles) == 0, own && !approve:
		return ""
	case by.Key() == "" || !by.HasAny(roles):
		return "the answer must be by someone with an id and one of the roles " + strings.Join(roles, ", ")
	case own:
		return "users cannot approve their own calls"
	}
	return ""
}

func (d *decision) settleApproval(c *Call, approved bool, by *event.User, reason string) {
	d.announce(event.Event{Type: event.ApprovalResolved, Request: d.OriginOf(c).ID, Call: c.ID, Approved: &approved, By: by, Text: reason})
	d.do(ClearTimer{Call: c.ID, Approval: true})
	if !approved {
		d.abandon(c, wire.Failure(skill.Denied, "the call was not approved: %s", cmp.Or(wire.Prefix(reason, 2000), "no reason was given")))
		return
	}
	d.fact(Fact{Approved: c.ID})
	d.change(c, Change{Phase: Ready})
}

// Awaits reports whether the alarm would end a wait.
func (s *State) Awaits(a Alarm) bool {
	c := s.Call(a.Call)
	return c != nil && c.Until == a.At && (c.Phase == Approving || c.Phase == Pending)
}

func (a Alarm) decide(d *decision) {
	switch c := d.Call(a.Call); {
	case !d.Awaits(a):
	case c.Phase == Approving:
		d.settleApproval(c, false, nil, "nobody answered in time")
	case c.Phase == Pending:
		d.endPending(c, unfinished(c, skill.Timeout, "was left pending and not completed in time"))
	}
}

func (d *decision) cancel(call *Call, c *event.Control) {
	if c.Call == "" {
		call = d.Call(c.Request) // a task's reply goes by its call's id, so that is a name for it too
		d.cancelRequest(c.Request)
	} else if call == nil {
		d.cancelRequest(c.Call) // the task has ended, and its report is under way
	}
	if call != nil && call.Origin != nil {
		d.stop(call)
	}
}

func (d *decision) cancelRequest(id string) {
	if t := d.Turn; t != nil && t.ID == id {
		if t.Driver != "" {
			d.do(Nudge{})
		}
		if !t.Cancelled {
			d.fact(Fact{Cancelled: id})
		}
		for _, call := range t.Round {
			if d.running(call) {
				d.stop(d.Call(call))
			}
		}
	} else if i := d.queued(id); i >= 0 && !d.Queue[i].Cancelled {
		d.fact(Fact{Cancelled: id})
	}
}

// complete finishes a pending call from outside. The message can beat the skill's own report that it is pending.
func (d *decision) complete(c *Call, control *event.Control) {
	if c == nil || c.Outcome != nil || c.Phase != Pending && c.Phase != Sent {
		return
	}
	o, err := completion(control.Result, c, d.manifest(c))
	switch {
	case err != nil:
		d.do(Complain{fmt.Errorf("unusable result for call %s: %w", c.ID, err)})
	case c.Phase == Sent:
		d.fact(Fact{Completed: &Change{Call: c.ID, Outcome: &o}})
	default:
		d.do(ClearTimer{Call: c.ID})
		d.endPending(c, o)
	}
}

// completion checks and masks a result, as the skill's worker would have.
func completion(envelope []byte, c *Call, m *skill.Manifest) (o wire.Outcome, err error) {
	if err := wire.Unmarshal(envelope, &o.Result); err != nil {
		return o, err
	}
	switch o.Status {
	case skill.StatusError:
		o.Code = cmp.Or(o.Code, skill.ExecutionFailed)
		o.Result = redact.Result(o.Result, c.Arguments, m.Sensitive)
		return o, nil
	case skill.StatusOK:
	default:
		return o, errors.New("its status must be ok or error")
	}
	return checked(o, c, m), nil
}

// checked holds data that no skill worker has seen to the manifest's output schema, and masks it.
func checked(o wire.Outcome, c *Call, m *skill.Manifest) wire.Outcome {
	output, err := schema.Compile(m.OutputSchema)
	if err == nil && len(m.OutputSchema) > 0 {
		err = output.Check(o.Data)
	}
	if err != nil {
		o = wire.Failure(skill.OutputInvalid, "the result of %s does not fit its output schema", m.Name)
		if m.Effectful() {
			o.Suggestion = "The call did run, so do not repeat it."
		}
		return o
	}
	o.Result = redact.Result(o.Result, c.Arguments, m.Sensitive)
	return o
}

// erase cancels all that is under way. The tombstone follows once every request has its reply.
func (d *decision) erase(c *event.Control) {
	inUse := !c.IdleSince.IsZero() && (!d.Idle() || d.At > wire.At(c.IdleSince))
	if d.Erasing || inUse {
		return
	}
	d.fact(Fact{Erasing: true})
	if d.Turn != nil {
		d.cancelRequest(d.Turn.ID)
	}
	for _, r := range d.Queue {
		d.cancelRequest(r.ID)
	}
	for _, call := range slices.Clone(d.Calls) {
		d.stop(call)
	}
}
