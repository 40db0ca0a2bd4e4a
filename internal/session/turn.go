package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// moveTurn takes the turn from one thing that it waits for to the next.
func (d *decision) moveTurn() bool {
	switch t := d.Turn; {
	case t == nil:
		return false
	case len(t.Round) > 0:
		return d.moveRound()
	case t.Cancelled && t.Driver != "" && t.Stream:
		return false // the driver has text that the caller has seen, and brings it in its answer
	case t.Cancelled:
		return d.endTurn(event.Event{Status: event.Cancelled, Text: t.streamed()})
	case t.Task != nil && (t.Direct || t.Task.Reply != ""):
		return d.endTurn(directReply(&t.Task.Outcome, t.Task.Reply))
	case t.Direct:
		d.open(Opened{Skill: t.Skill, Arguments: t.Arguments})
		return true
	case t.Driver == "":
		d.fact(Fact{Asking: true})
		return true
	}
	return false
}

// streamed is the text of the turn's last answer, if the caller saw it being written.
func (t *Turn) streamed() string {
	for _, m := range slices.Backward(t.Messages) {
		if t.Stream && m.Role == chat.Assistant {
			return m.Text
		}
	}
	return ""
}

// moveRound ends the round once each of its calls is done or has become a task.
func (d *decision) moveRound() bool {
	t := d.Turn
	if slices.ContainsFunc(t.Round, d.running) {
		return false
	}
	reply, final := t.replyOfRound(d.Call(t.Round[0]))
	if final && !d.announce(d.turnReply(reply)) {
		return false
	}
	d.fact(Fact{RoundEnded: true})
	if final {
		d.fact(Fact{Replied: true})
	}
	return true
}

func (s *State) running(id string) bool {
	c := s.Call(id)
	return c != nil && c.Origin == nil && c.Phase != Done
}

// replyOfRound returns the reply of a turn that needs no model after the round that began with first.
func (t *Turn) replyOfRound(first *Call) (reply event.Event, final bool) {
	switch task := first == nil || first.Origin != nil; {
	case t.Direct && task:
		reply = event.Event{Status: event.OK}
	case t.Direct:
		reply = directReply(first.Outcome, first.Reply)
	case len(t.Round) == 1 && !task && first.Reply != "" && !t.Cancelled:
		reply = event.Event{Status: event.OK, Text: first.Reply}
	default:
		return reply, false
	}
	if t.Cancelled { // what a call did all the same stays in the reply
		reply.Status = event.Cancelled
	}
	return reply, true
}

func directReply(o *wire.Outcome, text string) event.Event {
	if o.Status != skill.StatusOK {
		return event.Event{Status: event.Failed, Error: &event.Error{Code: string(o.Code), Message: o.Message}}
	}
	return event.Event{Status: event.OK, Text: cmp.Or(text, o.Summary), Data: o.Data, DataObject: o.Object}
}

func (d *decision) turnReply(e event.Event) event.Event {
	e.Type, e.Usage, e.Tasks = event.Reply, d.Turn.Usage, d.Turn.Tasks
	return replyTo(&d.Turn.Request, e)
}

func (d *decision) endTurn(e event.Event) bool { return d.reply(d.turnReply(e)) }

// Question tells one asking of the model from every other.
type Question struct {
	Started      wire.Instant
	Turn, Rounds int
}

// Question is the one that the turn asks next.
func (t *Turn) Question() Question { return Question{t.Started, t.Number, t.Rounds} }

func (a Answer) decide(d *decision) {
	t := d.Turn
	if t == nil || t.Driver == "" || t.Question() != a.Question {
		return
	}
	if a.Summary != nil {
		d.fact(Fact{Summarized: a.Summary})
	}
	answered := &Answered{Model: a.Model, Usage: a.Usage, Offered: a.Offered, Found: a.Found}
	if reply, final := d.replyOfAnswer(&a); final {
		d.fact(Fact{Answered: answered})
		d.endTurn(reply)
		return
	}
	answered.Calling, answered.Text, answered.Echo = true, a.Message.Text, a.Message.Echo
	d.fact(Fact{Answered: answered})
	for i, asked := range a.Message.Calls {
		c := d.open(Opened{Skill: wire.Prefix(cmp.Or(asked.Name, "unnamed"), 64), Arguments: asked.Arguments, Extra: asked.Extra})
		if o, served := a.Served[i]; served {
			d.close(c, o)
		} else if asked.Broken != "" {
			d.close(c, wire.Failure(skill.InputInvalid, "the call was not run: %s", asked.Broken))
		} else if _, _, refusal := d.route(c); refusal != nil && refusal.Code == skill.NotFound {
			refusal.Suggestion = "The skills on offer are: " + cmp.Or(strings.Join(a.Offered, ", "), "none")
			d.close(c, *refusal)
		}
	}
}

// replyOfAnswer returns the reply if the answer ends the turn.
func (d *decision) replyOfAnswer(a *Answer) (reply event.Event, final bool) {
	t, calls := d.Turn, len(a.Message.Calls)
	reply = event.Event{Status: event.Failed, Text: a.Message.Text, Error: a.Failure}
	agent, err := d.env.Agent(t.Agent)
	switch {
	case t.Cancelled:
		reply.Status, reply.Error, reply.Text = event.Cancelled, nil, cmp.Or(reply.Text, t.streamed())
	case a.Failure != nil:
	case calls == 0:
		reply.Status, reply.Data = event.OK, json.RawMessage(a.Data)
	case err != nil:
		reply.Error = &event.Error{Code: event.RequestInvalid, Message: err.Error()}
	case t.Rounds >= agent.MaxRounds:
		reply.Error = &event.Error{Code: event.RoundLimit,
			Message: fmt.Sprintf("the model was still calling skills after %d rounds, the agent's max_rounds", t.Rounds)}
	case calls > MaxRoundCalls:
		reply.Error = &event.Error{Code: event.ModelFailed,
			Message: fmt.Sprintf("the model made %d calls in one round; the limit is %d", calls, MaxRoundCalls)}
	default:
		return reply, false
	}
	return reply, true
}
