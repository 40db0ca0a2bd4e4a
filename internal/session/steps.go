package session

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/internal/workflow"
	"github.com/skillbus/skillbus/skill"
)

// adoptPlan runs steps that the model wrote.
func (d *decision) adoptPlan(c *Call) bool {
	var plan Plan
	err := json.Unmarshal(c.Arguments, &plan)
	if plan.Reply = ""; err == nil {
		err = workflow.Check(plan.Steps, "")
	}
	if err != nil {
		return d.close(c, wire.Failure(skill.InputInvalid, "the plan was not run: %v", err))
	}
	d.change(c, Change{Phase: Stepping, Plan: &plan})
	return true
}

// run is where a workflow stands, as read from its children.
type run struct {
	workflow.Scope
	// latest holds each started step's call, or its fallback once that has begun.
	latest map[string]*Call
	busy   bool
}

func (s *State) runOf(c *Call) run {
	r := run{Scope: workflow.Scope{Arguments: c.Arguments, Outputs: map[string]json.RawMessage{}}, latest: map[string]*Call{}}
	for _, child := range s.children(c) {
		r.busy = r.busy || child.Phase != Done
		if child.Role != PlanStep && child.Role != Fallback {
			continue
		}
		r.latest[child.Step] = child
		if child.Phase == Done && child.Outcome.Status == skill.StatusOK {
			r.Outputs[child.Step] = child.Outcome.Data
			if len(child.Outcome.Data) == 0 {
				r.Outputs[child.Step] = json.RawMessage("null")
			}
		}
	}
	return r
}

// step starts whatever a workflow can start now, and ends the workflow when that is nothing.
func (d *decision) step(c *Call) bool {
	r := d.runOf(c)
	var failure *wire.Outcome
	var retry *skill.Step
	if c.Stopping {
		failure = &cancelled
	}
	for _, step := range c.Plan.Steps {
		switch child := r.latest[step.ID]; {
		case child == nil || child.Phase != Done:
		case child.Outcome.Object != "":
			failure = cmp.Or(failure, new(tooLargeToPass(child.Skill)))
		case child.Outcome.Status == skill.StatusOK:
		case child.Role == PlanStep && step.Fallback != nil && d.mayFallBack(child):
			retry = cmp.Or(retry, &step)
		default:
			failure = cmp.Or(failure, new(failedPart("step "+step.ID, child.Outcome)))
		}
	}
	switch {
	case failure == nil && retry != nil:
		return d.openAction(c, &r, retry.ID, Fallback, retry.Fallback, r.latest[retry.ID].Arguments)
	case failure == nil && d.startStep(c, &r):
		return true
	case r.busy:
		return false
	case failure != nil:
		d.change(c, Change{Phase: Undoing, Outcome: failure})
		return true
	}
	return d.endWorkflow(c, &r)
}

// mayFallBack rules out a second try at what a person refused or what may have happened already.
func (d *decision) mayFallBack(c *Call) bool {
	switch c.Outcome.Code {
	case skill.Denied, skill.Cancelled, skill.OutcomeUnknown, skill.AlreadyDone:
		return false
	}
	return !d.tookEffect(c)
}

// tookEffect reports whether a call that has ended is known to have changed something.
func (d *decision) tookEffect(c *Call) bool {
	effectful := c.Terms.Effectful || c.Plan != nil && d.manifest(c).Effectful()
	return effectful && (c.Outcome.Status == skill.StatusOK || c.Outcome.Code == skill.OutputInvalid)
}

// startStep opens one step whose predecessors have all ended. Skips are not stored: they follow from the outputs.
func (d *decision) startStep(c *Call, r *run) bool {
	skipped := map[string]bool{}
	waitsFor := func(id string) bool { return !skipped[id] && r.Outputs[id] == nil }
	for i := 0; i < len(c.Plan.Steps); i++ {
		step := c.Plan.Steps[i]
		if r.latest[step.ID] != nil || skipped[step.ID] || slices.ContainsFunc(workflow.Needs(step), waitsFor) {
			continue
		}
		skips, err := r.Skips(step)
		if skips && err == nil {
			skipped[step.ID], i = true, -1 // an earlier step may have waited for this one
			continue
		}
		opened := Opened{Skill: step.Skill, Parent: c.ID, Role: PlanStep, Step: step.ID}
		if step.Prompt != "" {
			prompt, unfilled := r.Text(step.Prompt)
			opened.Skill, opened.Arguments, err = wire.ModelPrompt, wire.JSON(map[string]string{"prompt": prompt}), cmp.Or(err, unfilled)
		} else if err == nil {
			opened.Arguments, err = r.Fill(step.Arguments)
		}
		return d.openChild(opened, err)
	}
	return false
}

// openAction opens a step's fallback or rollback, with the step's own arguments if it gives none.
func (d *decision) openAction(c *Call, r *run, step string, role Role, a *skill.Action, stepArguments json.RawMessage) bool {
	opened := Opened{Skill: a.Skill, Arguments: d.argumentsFor(a.Skill, stepArguments), Parent: c.ID, Role: role, Step: step}
	var err error
	if len(a.Arguments) > 0 {
		opened.Arguments, err = r.Fill(a.Arguments)
	}
	return d.openChild(opened, err)
}

// openChild records even a child whose arguments could not be made, so that its failure is on the record.
func (d *decision) openChild(o Opened, err error) bool {
	if child := d.open(o); err != nil {
		d.close(child, wire.Failure(skill.InputInvalid, "%v", err))
	}
	return true
}

func (d *decision) endWorkflow(c *Call, r *run) bool {
	m := d.manifest(c)
	o := checked(wire.Outcome{Result: skill.OK(wire.JSON(r.Outputs))}, c, m)
	if o.Status != skill.StatusOK {
		return d.finish(c, o)
	}
	if len(m.Sensitive) > 0 { // the reply must not show what the data hides
		_ = json.Unmarshal(o.Data, &r.Outputs) // masking keeps an object an object
	}
	reply, err := r.Text(c.Plan.Reply)
	if err != nil {
		reply = "" // the work is done, so the model answers from the outputs instead
	}
	d.tellFinished(c, &o)
	d.change(c, Change{Phase: Done, Outcome: &o, Reply: reply})
	return true
}

// undo rolls a workflow's finished steps back one at a time, last first, and then ends the call
// with the failure in hand. A single call's rollback is open already.
func (d *decision) undo(c *Call) bool {
	children, settled := d.settled(c)
	if !settled {
		return false
	}
	if done, rollback := lastToUndo(c.Plan, children); done != nil && !d.Erasing {
		return d.openAction(c, new(d.runOf(c)), done.Step, Rollback, rollback, done.Arguments)
	}
	o, standing := *c.Outcome, d.standing(children)
	for _, child := range children {
		switch {
		case child.Role != Rollback:
			if child.Outcome.Code == skill.OutcomeUnknown && o.Code != skill.OutcomeUnknown {
				o.Code, o.Message = skill.OutcomeUnknown, o.Message+"; "+child.Skill+" may or may not have taken effect"
			}
		case child.Outcome.Status == skill.StatusOK:
			o.Message += "; rolled back by " + child.Skill
		default:
			o.Code = skill.OutcomeUnknown
			o.Message += "; the rollback by " + child.Skill + " failed (" + string(child.Outcome.Code) + "), so its effect may stand"
		}
	}
	switch {
	case len(standing) > 0: // or the failure would read as if nothing was done
		o.Message += "; these steps took effect and must not be repeated: " + strings.Join(standing, ", ")
	case c.Plan != nil && !c.Stopping && unavailable(&o):
		return d.standIn(c, o)
	}
	return d.finish(c, o)
}

// standing lists the steps that took effect and had no rollback.
func (d *decision) standing(children []*Call) (steps []string) {
	for _, child := range children {
		if child.Role == Rollback {
			steps = slices.DeleteFunc(steps, func(step string) bool { return step == child.Step })
		} else if child.Step != "" && d.tookEffect(child) {
			steps = append(steps, child.Step)
		}
	}
	return steps
}

func lastToUndo(plan *Plan, children []*Call) (*Call, *skill.Action) {
	undone := map[string]bool{}
	for _, child := range slices.Backward(children) {
		if child.Role == Rollback {
			undone[child.Step] = true
		}
		// A fallback that had an effect had it in the step's place.
		acted := child.Role == PlanStep || child.Role == Fallback && child.Terms.Effectful
		if !acted || undone[child.Step] || child.Outcome.Status != skill.StatusOK || replayed(child) {
			continue
		}
		if step := plan.Steps[slices.IndexFunc(plan.Steps, func(s skill.Step) bool { return s.ID == child.Step })]; step.Rollback != nil {
			return child, step.Rollback
		}
	}
	return nil, nil
}
