package session

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

func (m Message) decide(d *decision) {
	switch {
	case m.Seq <= d.LastAdmitted(m.Lane, m.Born):
	case m.Control:
		d.control(m)
	default:
		d.fact(Fact{Admitted: &m.Cursor})
		d.admit(m)
	}
}

func (d *decision) admit(m Message) {
	r, err := event.ParseRequest(m.Body)
	if r.ID == "" { // made from the stored message, so every worker makes the same
		r.ID = strconv.FormatInt(int64(m.At), 36) + "-" + strconv.FormatUint(m.Seq, 36)
	}
	if d.recall(r.ID) || d.underWay(r.ID) {
		return
	}
	if refusal := d.refusal(&r, err); refusal != nil {
		d.reply(event.Event{Request: r.ID, Status: event.Rejected, Error: refusal, Metadata: r.Metadata})
		return
	}
	d.announce(event.Event{Type: event.Accepted, Request: r.ID})
	if r.OnBusy == event.Interrupt && d.Turn != nil {
		d.cancelRequest(d.Turn.ID)
	}
	d.fact(Fact{Queued: &Request{
		Origin: Origin{ID: r.ID, Agent: r.Agent, User: r.User, Metadata: r.Metadata, TraceParent: m.TraceParent,
			Stream: r.Stream, Batch: m.Lane == BatchLane, Direct: r.Skill != ""},
		Message: r.Message, History: r.History, Skill: r.Skill, Arguments: r.Arguments,
	}})
}

// recall has an answered request's reply announced again, and reports whether there is one.
func (d *decision) recall(id string) bool {
	after, answered := d.Recent.Find(id)
	if answered {
		d.do(Recall{after})
	}
	return answered
}

func (s *State) underWay(id string) bool {
	return s.Turn != nil && s.Turn.ID == id || s.queued(id) >= 0 || s.Call(id) != nil // a task's reply goes by its call's id
}

func (d *decision) refusal(r *event.Request, unusable error) *event.Error {
	_, unknown := d.env.Agent(r.Agent)
	if err := cmp.Or(d.env.Session().Check(), unusable, unknown); err != nil {
		return &event.Error{Code: event.RequestInvalid, Message: wire.Prefix(err.Error(), 1000)}
	}
	size := 0
	for i := range d.Queue {
		size += d.Queue[i].Size()
	}
	switch {
	case d.Erasing:
		return &event.Error{Code: event.Busy, Message: "the session is being erased"}
	case r.OnBusy == event.Reject && (d.Turn != nil || len(d.Queue) > 0):
		return &event.Error{Code: event.Busy, Message: "an earlier turn of the session is still running"}
	case len(d.Queue) >= MaxQueued || size > MaxQueuedBytes:
		return &event.Error{Code: event.Busy, Message: fmt.Sprintf(
			"the session's queue is at its limit of %d requests or %d MB", MaxQueued, MaxQueuedBytes>>20)}
	}
	return d.env.Refusal()
}

// reply ends a request.
func (d *decision) reply(e event.Event) bool {
	e.Type = event.Reply
	if !d.announce(e) {
		return false
	}
	d.fact(Fact{Replied: true})
	return true
}

// replyTo fills in what every reply takes from its request.
func replyTo(r *Request, e event.Event) event.Event {
	e.Request, e.Metadata = r.ID, r.Metadata
	if r.Task != nil {
		e.Parent = r.Task.Parent
	}
	return e
}

// dropCancelled answers a queued request that was cancelled before its turn.
func (d *decision) dropCancelled() bool {
	i := slices.IndexFunc(d.Queue, func(r Request) bool { return r.Cancelled })
	return i >= 0 && d.reply(replyTo(&d.Queue[i], event.Event{Status: event.Cancelled}))
}
