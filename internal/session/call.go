package session

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// moveCalls moves the first call that has nothing to wait for.
func (d *decision) moveCalls() bool {
	return slices.ContainsFunc(d.Calls, func(c *Call) bool { return d.move(c) || d.more })
}

func (d *decision) move(c *Call) bool {
	switch c.Phase {
	case New:
		return d.prepare(c)
	case Gathering:
		return d.gather(c)
	case Ready:
		return d.launch(c)
	case Stepping:
		return d.step(c)
	case FallingBack:
		return d.fallBack(c)
	case Undoing:
		return d.undo(c)
	case Done:
		if c.Origin != nil {
			d.fact(Fact{TaskEnded: c.ID})
			return true
		}
	}
	return false
}

func (d *decision) open(o Opened) *Call {
	o.ID = d.newID()
	if len(o.Arguments) == 0 {
		o.Arguments = json.RawMessage("{}")
	}
	d.fact(Fact{Opened: &o})
	return d.Calls[len(d.Calls)-1]
}

// change puts a call in a phase, and orders whatever will end that phase.
func (d *decision) change(c *Call, ch Change) {
	ch.Call = c.ID
	d.fact(Fact{Changed: &ch})
	d.do(d.awaiting(d.env.Session(), c)...)
}

func (d *decision) close(c *Call, o wire.Outcome) bool {
	d.change(c, Change{Phase: Done, Outcome: &o})
	return true
}

// promptStep stands for the model as a skill, which agent workers serve.
var promptStep = &skill.Manifest{Name: wire.ModelPrompt, Version: wire.ModelPromptVersion, SideEffects: skill.Effects{skill.NoOp}}

// route is the one place that decides whether a call may be made, whoever asked for it,
// and which version gets it. A plan that the model wrote has no manifest.
func (d *decision) route(c *Call) (m *skill.Manifest, canary bool, refusal *wire.Outcome) {
	origin, parent := d.OriginOf(c), d.Call(c.Parent)
	agent, err := d.env.Agent(origin.Agent)
	if _, depth := d.root(c); depth > MaxCallDepth || len(d.Calls) > MaxOpenCalls && c.Phase == New && c.Role != Rollback {
		return nil, false, new(wire.Failure(skill.QuotaExceeded,
			"a session may have %d calls open, nested %d deep", MaxOpenCalls, MaxCallDepth))
	}
	if c.Skill == wire.RunPlan && parent == nil && agent.Planner && !origin.Direct {
		return nil, false, nil
	}
	if c.Skill == wire.ModelPrompt && c.Role == PlanStep {
		return promptStep, false, nil
	}
	// A manifest's own children are its author's choice. All else is bound by the agent's list.
	chosen := parent == nil || parent.Skill == wire.RunPlan
	m, canary = d.env.Route(c.Skill, false)
	switch {
	case m == nil || chosen && (err != nil || !agent.Skills.Allows(m)):
		refusal = new(wire.Failure(skill.NotFound, "there is no skill named %.64q", c.Skill))
	case !origin.User.HasAny(m.Roles):
		refusal = new(wire.Failure(skill.Forbidden, "the user lacks a role that may call %s", c.Skill))
	case c.Role == Fallback && c.Step == "" && m.Effectful():
		refusal = new(wire.Failure(skill.Forbidden, "%s is effectful, so it cannot be a fallback", c.Skill))
	case c.Terms.Effectful && len(m.Run.Steps) > 0: // its steps would not share the claim of the first dispatch
		refusal = new(wire.Failure(skill.ServiceUnavailable, "%s has become a workflow", c.Skill))
	}
	return m, canary, refusal
}

// prepare starts a new call's dependencies, or with none launches it.
func (d *decision) prepare(c *Call) bool {
	m, _, refusal := d.route(c)
	switch {
	case refusal != nil:
		return d.close(c, *refusal)
	case m == nil:
		return d.adoptPlan(c)
	case len(m.Dependencies) == 0:
		return d.launch(c)
	}
	arguments, err := schema.Conform(m.InputSchema, c.Arguments)
	if err != nil {
		return d.close(c, wire.Failure(skill.InputInvalid, "%v", err))
	}
	d.change(c, Change{Phase: Gathering, Version: m.Version, Arguments: arguments})
	if !m.NeedsApproval() {
		d.detach(c, m)
	}
	d.openDependencies(c, m)
	return true
}

// launch sends a call to its skill, or first asks for its approval.
func (d *decision) launch(c *Call) bool {
	m, canary, refusal := d.route(c)
	if refusal != nil {
		return d.abandon(c, *refusal)
	}
	if !c.Approved && (m.NeedsApproval() || d.repeatsUnknown(c, m)) {
		return d.askApproval(c, m)
	}
	started := event.Call{ID: c.ID, Skill: c.Skill}
	if len(c.Arguments) <= 1024 {
		started.Arguments = jsonpath.Mask(c.Arguments, d.Sensitive(c, m.Sensitive, func(parent *Call) []string { return d.manifest(parent).Sensitive }))
	}
	if !d.announce(event.Event{Type: event.CallStarted, Request: d.OriginOf(c).ID, Calls: []event.Call{started}}) {
		return false
	}
	d.detach(c, m)
	d.send(c, m, canary)
	return true
}

// Sensitive adds to a call's sensitive paths those of its ancestors, whose arguments it may be handed.
func (s *State) Sensitive(c *Call, paths []string, of func(ancestor *Call) []string) []string {
	for parent := s.Call(c.Parent); parent != nil; parent = s.Call(parent.Parent) {
		paths = slices.Concat(paths, of(parent))
	}
	if c.Skill == wire.ModelPrompt && len(paths) > 0 { // its text may quote any of them
		return []string{"prompt"}
	}
	return paths
}

// detach makes a task of an async call. A child is always waited for.
func (d *decision) detach(c *Call, m *skill.Manifest) {
	if m.Async && c.Parent == "" && c.Origin == nil {
		d.fact(Fact{Detached: c.ID})
	}
}

func (d *decision) send(c *Call, m *skill.Manifest, canary bool) {
	ch := Change{Phase: Sent, Version: m.Version,
		Terms: Terms{ContextTurns: m.ContextTurns, ContextSummary: m.ContextSummary, Rerun: canary && m.Harmless()}}
	if terms := &ch.Terms; len(m.Run.Steps) > 0 { // a workflow's worker only checks its arguments and quota
		ch.Plan = &Plan{Steps: m.Run.Steps, Reply: m.Run.Reply}
	} else {
		terms.Effectful = c.Terms.Effectful || m.Effectful()
		terms.Once = len(m.OncePer) > 0
		if m.CancelPolicy != skill.CancelDiscard {
			terms.Cancel = m.CancelPolicy
		}
		terms.Claimed = terms.Effectful || m.Long() || terms.Cancel != ""
	}
	if m.QueueTimeout > 0 {
		ch.Until = d.record.At.Add(m.QueueTimeout.Duration())
	}
	d.change(c, ch)
}

const defaultApprovalWait = 24 * time.Hour

// askApproval shows the approver the arguments exactly as the skill will get them.
func (d *decision) askApproval(c *Call, m *skill.Manifest) bool {
	arguments, err := schema.Conform(m.InputSchema, c.Arguments)
	if err != nil {
		return d.abandon(c, wire.Failure(skill.InputInvalid, "%v", err))
	}
	if len(arguments)+len(c.Injected) > wire.MaxInlineData {
		return d.abandon(c, wire.Failure(skill.InputInvalid, "the arguments are over %d KB", wire.MaxInlineData>>10))
	}
	if !d.announce(event.Event{Type: event.ApprovalNeeded}) {
		return false
	}
	approval := cmp.Or(m.Approval, &skill.Approval{})
	ch := Change{Phase: Approving, Version: m.Version, Approvers: approval.Roles,
		Until: d.record.At.Add(cmp.Or(approval.Expires.Duration(), defaultApprovalWait))}
	if !bytes.Equal(arguments, c.Arguments) {
		ch.Arguments = arguments
	}
	d.change(c, ch)
	d.record.Event = d.approvalNeeded(c)
	return true
}

// repeatsUnknown reports whether the turn has made this very call before, and never learned how it ended.
func (d *decision) repeatsUnknown(c *Call, m *skill.Manifest) bool {
	if d.Turn == nil || len(d.Turn.Unknown) == 0 {
		return false
	}
	arguments, err := schema.Conform(m.InputSchema, c.Arguments)
	return err == nil && slices.Contains(d.Turn.Unknown, fingerprint(c.Skill, arguments))
}

// fingerprint is equal for calls that differ only in how their JSON is written.
func fingerprint(name string, arguments json.RawMessage) string {
	var value any
	_ = json.Unmarshal(arguments, &value) // arguments are valid JSON
	sum := sha256.Sum256(wire.JSON([]any{name, value}))
	return hex.EncodeToString(sum[:8])
}
