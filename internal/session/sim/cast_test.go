package sim

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// cast is how the model, the skills and the people behave in a run.
type cast struct {
	model  func(*session.State) session.Answer
	behave func(*wire.Call) skill.Result
	react  func(*event.Event)
}

var (
	customer   = &event.User{ID: "customer", Roles: []string{"supervisor"}}
	supervisor = &event.User{ID: "boss", Roles: []string{"supervisor"}}
	stranger   = &event.User{ID: "stranger"}

	fine = skill.OK(json.RawMessage(`{"state":"fine"}`))
	plan = json.RawMessage(`{"steps":[{"id":"a","skill":"book","rollback":{"skill":"release"}},` +
		`{"id":"b","skill":"flaky"},{"id":"c","skill":"payout","after":["a"]}]}`)
	repertoire = []string{"lookup", "recap", "payroll", "flaky", "patient", "enriched", "refund", "payout", "notify",
		"upsert", "book", "export", "ship", "trip", "digest", "missing", wire.RunPlan}
)

func said(text string) chat.Message { return chat.Message{Role: chat.Assistant, Text: text} }

// improvise draws a workload. Each keeps to a few skills, so that their calls meet.
func (r *run) improvise() {
	var names []string
	for range 1 + r.rng.IntN(4) {
		names = append(names, pick(r, repertoire...))
	}
	requests, calling := 1+r.rng.IntN(5), 0.6
	if r.chance(0.03) { // long enough for checkpoints
		requests, calling = 35, 0.15
	}
	if r.chance(0.002) { // and for one that holds the history
		requests, calling = 280, 0.02
	}
	summarizing, failing := pick(r, 0, 0.2), pick(r, 0, 0.2, 0.5)
	r.model = func(s *session.State) session.Answer { return r.randomAnswer(s, names, calling, summarizing) }
	r.behave = func(*wire.Call) skill.Result { return r.randomResult(failing) }
	r.react = r.randomReaction

	var at time.Duration
	for n := range requests {
		at += r.aWhile() / 10
		r.after(at, func() { r.randomRequest(n, names) })
		if r.chance(0.25) {
			r.after(at+r.aWhile()/10, func() { r.randomControl(n) })
		}
	}
	if r.chance(0.15) {
		r.after(r.upTo(at+1)+r.aWhile(), func() { r.control(event.Control{Action: event.Erase}) })
	}
	if r.chance(0.2) {
		r.Canary["lookup"] = "2.0.0"
	}
}

func (r *run) moveVersions() {
	if len(r.deserted) > 0 {
		return
	}
	r.logf("the skills move to new versions")
	clear(r.Canary)
	for _, name := range []string{"lookup", "enriched", "refund", "notify", "book", "trip"} {
		old := sessiontest.Version{Skill: name, Number: sessiontest.First}
		r.Stable[name] = pick(r, "2.0.0", "2.0.0", "3.0.0") // most have no third, and are then no more
		r.deserted[old], r.Gone[old] = true, r.chance(0.5)
	}
	for _, m := range r.messages {
		if m.call != nil { // the sweeper cannot tell whether a worker that seems gone had begun it
			r.deliver(m)
		}
	}
}

func requestID(n int) string { return fmt.Sprint("r", n) }

func (r *run) randomRequest(n int, names []string) {
	if r.chance(0.1) {
		n = r.rng.IntN(n + 1)
	}
	request := event.Request{ID: requestID(n), Message: "hello", User: customer, Stream: r.chance(0.3),
		Agent:  pick(r, "", "", "planner", "planner", "planner", "reader"),
		OnBusy: pick(r, "", "", "", "", "", event.Reject, event.Interrupt)}
	if r.chance(0.15) {
		request.Skill = pick(r, names...)
	} else if r.chance(0.03) {
		request.Message = ""
	}
	r.request(pick(r, session.ChatLane, session.ChatLane, session.ChatLane, session.BatchLane), request)
}

func (r *run) request(lane session.Lane, request event.Request) {
	r.publish(lane, false, wire.JSON(request))
	r.requests[place{lane, uint64(len(r.lanes[lane]))}] = request.ID
}

func (r *run) randomControl(n int) {
	action := pick(r, event.Cancel, event.Cancel, event.Cancel, event.Feedback, event.Recall, "nonsense")
	r.control(event.Control{Action: action, Request: requestID(n), Score: new(1.0)})
}

func (r *run) control(c event.Control) { r.publish(session.ChatLane, true, wire.JSON(c)) }

func (r *run) approve(e *event.Event, by *event.User) {
	r.approved[e.Call] = r.approved[e.Call] || r.Clock <= wire.At(e.Expires) && (by == supervisor || len(e.Roles) == 0)
	r.control(event.Control{Action: event.Approve, Request: e.Request, Call: e.Call, By: by})
}

func (r *run) randomReaction(e *event.Event) {
	if e.Type == event.ApprovalNeeded {
		for range pick(r, 0, 1, 1, 1, 1, 2, 3) {
			r.after(pick[time.Duration](r, 1, 1, 1, 20)*r.aWhile(), func() {
				if r.chance(0.15) {
					r.control(event.Control{Action: event.Deny, Call: e.Call, By: supervisor})
				} else {
					r.approve(e, pick(r, supervisor, supervisor, supervisor, customer, stranger))
				}
			})
		}
	}
	if (e.Type == event.CallStarted || e.Type == event.ApprovalNeeded) && r.chance(0.05) {
		r.after(r.aWhile()/10, func() { r.control(event.Control{Action: event.Cancel, Request: e.Request}) })
	}
	if e.Type == event.CallStarted && r.chance(0.15) {
		r.after(r.aWhile()/30, r.moveVersions)
	}
	for _, task := range e.Tasks {
		if r.chance(0.2) {
			r.after(r.aWhile()/10, func() { r.control(event.Control{Action: event.Cancel, Call: task}) })
		}
	}
}

// complete is what the service behind a pending call does, if it does not forget.
func (r *run) complete(c *wire.Call) {
	if r.chance(0.8) {
		r.after(r.aWhile(), func() { r.control(event.Control{Action: event.Complete, Call: c.ID, Result: wire.JSON(fine)}) })
	}
}

func (r *run) randomAnswer(s *session.State, names []string, calling, summarizing float64) session.Answer {
	a := session.Answer{Question: s.Turn.Question(), Message: said("well"), Usage: event.Usage{TotalTokens: 1}}
	if len(s.History) > 0 && r.chance(summarizing) {
		a.Summary = &session.Summary{Through: pick(r, s.History...).Number, Text: "so far"}
	}
	if r.chance(0.03) {
		a.Failure = &event.Error{Code: event.ModelFailed, Message: "away"}
	} else if s.Turn.Task == nil && r.chance(calling) {
		for range pick(r, 1, 1, 2, 3) {
			call := chat.Call{Name: pick(r, names...), Arguments: json.RawMessage("{}")}
			if call.Name == wire.RunPlan {
				call.Arguments = plan
			}
			a.Message.Calls = append(a.Message.Calls, call)
		}
	}
	return a
}

func (r *run) randomResult(failing float64) skill.Result {
	switch {
	case r.chance(failing):
		return skill.Failure(pick(r, skill.NotFound, skill.ServiceUnavailable, skill.Timeout), "it failed")
	case r.chance(0.1):
		return skill.Result{Status: skill.StatusPending}
	case r.chance(0.3):
		return skill.Result{Status: skill.StatusOK, Data: json.RawMessage(`{"state":"shipped"}`),
			NextContext: map[string]json.RawMessage{pick(r, "a", "b"): wire.JSON(r.Clock)}}
	}
	return fine
}
