package inspect

import (
	"slices"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
)

// fold keeps what a session's state forgets. It applies one fact at a time, so that it sees
// turns and calls that begin and end within one record.
type fold struct {
	view      *catalog.View
	state     *session.State
	turns     []*Turn
	byRequest map[string]*Turn
	calls     map[string]*Call
	asked     time.Time
}

func newFold(view *catalog.View) *fold {
	return &fold{view: view, state: &session.State{}, byRequest: map[string]*Turn{}, calls: map[string]*Call{}}
}

func (f *fold) exists() bool { return f.state.Seq != 0 && !f.state.Erased() }

func (f *fold) add(e *store.Entry) {
	if isTombstone(e) || !f.state.Precedes(&e.Record) {
		// What came before is erased, or is being purged under us.
		if *f = *newFold(f.view); !f.state.Precedes(&e.Record) {
			return
		}
	}
	part := e.Record
	for i := range e.Facts {
		part.Facts = e.Facts[i : i+1]
		f.state = f.state.Apply(&part, e.Seq)
		f.note(&e.Facts[i], &e.Event, e.At.Time())
	}
	switch c := f.calls[e.Call]; {
	case c == nil:
	case e.Type == event.Progress:
		c.Progress = e.Text
	case e.Type == event.ApprovalResolved, e.Type == event.ApprovalRefused:
		c.Verdicts = append(c.Verdicts, VerdictOf(&e.Event, e.At.Time()))
	}
}

// note takes in a fact that has just been applied.
func (f *fold) note(fact *session.Fact, e *event.Event, at time.Time) {
	switch s := f.state; {
	case fact.Queued != nil, fact.TaskEnded != "":
		f.queue(&s.Queue[len(s.Queue)-1], at)
	case fact.Started:
		t := f.byRequest[s.Turn.ID]
		t.Number, t.Status, t.Started = s.Turn.Number, Running, at
	case fact.Asking:
		f.asked = at
	case fact.Answered != nil:
		a, t := fact.Answered, f.byRequest[s.Turn.ID]
		t.Rounds = append(t.Rounds, &Round{Model: a.Model, Usage: a.Usage, Offered: a.Offered, Text: a.Text, Asked: f.asked, Answered: at})
		t.Usage = s.Turn.Usage
	case fact.Opened != nil:
		if c := f.open(s.Call(fact.Opened.ID)); fact.Opened.Parent == "" {
			f.byRequest[s.Turn.ID].join(c)
		}
	case fact.Changed != nil:
		f.update(s.Call(fact.Changed.Call))
	case fact.Detached != "":
		f.calls[fact.Detached].Task = true
	case fact.Replied:
		f.reply(e, at)
	case fact.Feedback != nil:
		if t := f.byRequest[fact.Feedback.Request]; t != nil {
			t.Feedback = append(t.Feedback, Feedback{fact.Feedback.Score, fact.Feedback.Reason})
		}
	case fact.Checkpoint != nil && len(f.turns) == 0: // the fold begins here, between two turns
		for i := range s.Queue {
			f.queue(&s.Queue[i], at)
		}
		for _, c := range s.Calls {
			f.open(c)
		}
	}
}

func (f *fold) queue(r *session.Request, at time.Time) *Turn {
	t := &Turn{Request: r.ID, Status: Queued, Agent: r.Agent, User: r.User.Key(), Batch: r.Batch,
		Message: r.Message, Skill: r.Skill, Accepted: at}
	if r.Task != nil {
		t.Parent = r.Task.Parent
	}
	f.turns, f.byRequest[r.ID] = append(f.turns, t), t
	return t
}

func (f *fold) reply(e *event.Event, at time.Time) {
	t := f.byRequest[e.Request]
	if t == nil || !t.Ended.IsZero() { // rejected, so never queued
		t = f.queue(&session.Request{Origin: session.Origin{ID: e.Request}}, at)
	}
	t.Status, t.Ended, t.Answer, t.Error, t.Usage = e.Status, at, e.Text, e.Error, e.Usage
	t.Data, t.DataObject = e.Data, e.DataObject
}

func (t *Turn) join(c *Call) {
	if len(t.Rounds) == 0 {
		t.Rounds = []*Round{{}}
	}
	round := t.Rounds[len(t.Rounds)-1]
	round.Calls = append(round.Calls, c)
}

func (f *fold) open(c *session.Call) *Call {
	call := &Call{ID: c.ID, Skill: c.Skill, Role: c.Role, Step: c.Step, Task: c.Origin != nil, Opened: c.Since.Time()}
	if parent := f.calls[c.Parent]; parent != nil {
		parent.Children = append(parent.Children, call)
	}
	f.calls[c.ID] = call
	f.update(c)
	return call
}

func (f *fold) update(c *session.Call) {
	call := f.calls[c.ID]
	call.Version, call.Arguments = c.Version, maskedArguments(f.view, f.state, c)
	switch c.Phase {
	case session.Sent:
		call.Sent = c.Since.Time()
	case session.Done:
		call.Ended, call.Result = c.Since.Time(), c.Outcome
	}
}

// lastTurns returns the last n requests that have left the queue, and all that are unfinished. With 0 it returns all.
func (f *fold) lastTurns(n int) []*Turn {
	turns, passed := []*Turn{}, 0
	for _, t := range slices.Backward(f.turns) {
		if n == 0 || passed < n || t.Ended.IsZero() {
			turns = append(turns, t)
		}
		if t.Status != Queued {
			passed++
		}
	}
	slices.Reverse(turns)
	return turns
}
