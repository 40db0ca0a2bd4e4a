package shadow

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/think"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const sideTimeout = 2 * time.Minute

// changesChoice reports whether selection or the model would read anything new if the shadow were live.
func changesChoice(view *catalog.View, v *catalog.Version) bool {
	live := view.Skill(v.Name).Foremost()
	return live == nil || live.Description != v.Description || live.Summary != v.Summary || live.NotFor != v.NotFor ||
		!slices.Equal(live.Triggers, v.Triggers) || !slices.Equal(live.Aliases, v.Aliases) || !slices.Equal(live.Tags, v.Tags) ||
		live.Priority != v.Priority || !bytes.Equal(live.InputSchema, v.InputSchema)
}

// askAside asks the question that the record answers once more, with the shadow on offer.
func (w *Worker) askAside(from origin, view *catalog.View, v *catalog.Version, before *session.State, r *session.Record) error {
	ctx, cancel := context.WithTimeout(w.life, sideTimeout)
	defer cancel()
	answer, err := w.thinker.Suppose(ctx, from.session, before, view, v)
	live, chosen := unfold(liveCalls(r)), unfold(answer.Message.Calls)
	side := &Side{Tokens: answer.Usage.TotalTokens, Rival: view.Skill(v.Name).Foremost() != nil}
	switch {
	case errors.Is(err, think.ErrNotOffered):
		if !side.Rival || !has(live, v.Name) {
			return nil
		}
		side.Unoffered, err = true, nil
	case errors.Is(err, think.ErrNoRoom), w.life.Err() != nil:
		return errSkipped
	}
	turn := before.Turn
	record := Record{Request: turn.ID, Version: v.Version, Side: side}
	hide := newMask(view, v.Name)
	for _, c := range slices.Concat(live, chosen, earlierCalls(turn)) {
		hide.learn(c.Name, c.Arguments)
	}
	if err != nil {
		side.Failure = hide.text(err.Error())
		return w.records.put(w.life, from, v.Name, record)
	}

	planned := has(answer.Message.Calls, wire.RunPlan)
	for _, c := range chosen {
		if c.Name != v.Name || len(record.Calls) == maxCalls {
			continue
		}
		call := Call{Arguments: hide.value(c.Arguments)}
		switch {
		case c.Broken != "":
			call.Shadow = Result{Code: skill.InputInvalid, Message: hide.text(c.Broken)}
		case planned: // a step's arguments may be templates, which only running the plan would fill
		case side.Rival || len(v.Dependencies) > 0:
			call.Shadow = hide.result(check(v, c.Arguments), 0)
		default:
			supposed := session.Call{Opened: session.Opened{ID: nuid.Next(), Arguments: c.Arguments}}
			mirrored, err := w.records.mirror(w.life, v, callTo(v, from.session, before, supposed, &turn.Origin))
			if err != nil { // what the model chose is worth keeping all the same
				mirrored.Outcome = check(v, c.Arguments)
			}
			call.Executed, call.Shadow = mirrored.Executed, hide.result(mirrored.Outcome, mirrored.Took)
		}
		record.Calls = append(record.Calls, call)
	}
	for _, c := range live {
		if has(chosen, c.Name) {
			continue
		}
		side.Missed = side.Missed || c.Name == v.Name && side.Rival
		if len(record.Calls) > 0 && view.Skill(c.Name) != nil && !slices.Contains(side.Displaced, c.Name) {
			side.Displaced = append(side.Displaced, c.Name)
		}
	}
	if len(record.Calls) > 0 || side.Missed {
		side.Message = hide.text(turn.Message)
	}
	return w.records.put(w.life, from, v.Name, record)
}

func has(calls []chat.Call, name string) bool {
	return slices.ContainsFunc(calls, func(c chat.Call) bool { return c.Name == name })
}

// liveCalls lists those that the model made in the record's answer.
func liveCalls(r *session.Record) (calls []chat.Call) {
	for _, f := range r.Facts {
		if f.Replied { // what follows belongs to the next turn
			break
		}
		if f.Opened != nil && f.Opened.Parent == "" {
			calls = append(calls, chat.Call{Name: f.Opened.Skill, Arguments: f.Opened.Arguments})
		}
	}
	return calls
}

func earlierCalls(t *session.Turn) (calls []chat.Call) {
	for i := range t.Messages {
		calls = append(calls, t.Messages[i].Calls...)
	}
	return unfold(calls)
}

// unfold puts a plan's steps in its place.
func unfold(calls []chat.Call) (flat []chat.Call) {
	for _, c := range calls {
		var plan session.Plan
		if c.Name != wire.RunPlan || wire.Unmarshal(c.Arguments, &plan) != nil {
			flat = append(flat, c)
		}
		for _, step := range plan.Steps {
			flat = append(flat, chat.Call{Name: step.Skill, Arguments: step.Arguments})
		}
	}
	return flat
}
