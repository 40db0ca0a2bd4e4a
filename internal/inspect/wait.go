package inspect

import (
	"fmt"
	"strings"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Cause is what a turn or a task waits on.
type Cause string

// The causes.
const (
	OnAgent    Cause = "agent_worker"
	OnTurn     Cause = "earlier_turn"
	OnModel    Cause = "model"
	OnSkill    Cause = "skill"
	OnApproval Cause = "approval"
	OnPending  Cause = "pending"
)

// Wait is one reason why something is unfinished.
type Wait struct {
	On    Cause     `json:"on"`
	Since time.Time `json:"since"`
	// Until is when the wait gives up. For a skill it is when the call must have started.
	Until   time.Time `json:"until,omitzero"`
	Call    string    `json:"call,omitempty"`
	Skill   string    `json:"skill,omitempty"`
	Version string    `json:"version,omitempty"`
	// Workers counts the living workers that could end the wait, where it is for one.
	Workers *int `json:"workers,omitempty"`
	// Roles are those that may approve.
	Roles []string `json:"roles,omitempty"`
}

// String names what is waited for.
func (w Wait) String() string {
	what := "an earlier turn"
	switch w.On {
	case OnAgent:
		what = "an agent worker"
	case OnModel:
		what = "the model"
	case OnSkill:
		what = w.Skill + " " + w.Version
	case OnApproval:
		if what = "approval of " + w.Skill; len(w.Roles) > 0 {
			what += " by " + strings.Join(w.Roles, " or ")
		}
	case OnPending:
		what = "completion of " + w.Skill
	}
	switch {
	case w.Workers == nil || *w.Workers > 0:
		return what
	case w.On == OnSkill:
		return fmt.Sprintf("%s (it has no worker)", what)
	}
	return fmt.Sprintf("%s (no agent worker is alive)", what)
}

// noteWaits says of each unfinished turn what it waits on.
func (f *fold) noteWaits() {
	s, agents := f.state, new(len(f.view.Agents))
	next := Wait{On: OnAgent, Since: s.At.Time(), Workers: agents}
	for i, r := range s.Queue {
		t := f.byRequest[r.ID]
		if t.Waiting = []Wait{{On: OnTurn, Since: t.Accepted}}; i == 0 && s.Turn == nil {
			t.Waiting[0] = next
		}
	}
	if s.Turn == nil {
		return
	}
	t := f.byRequest[s.Turn.ID]
	for _, id := range s.Turn.Round {
		if c := f.calls[id]; !c.Task {
			t.Waiting = append(t.Waiting, f.waits(c)...)
		}
	}
	if s.Driver() != "" {
		t.Waiting = []Wait{{On: OnModel, Since: f.asked, Workers: agents}}
	} else if t.Waiting == nil {
		t.Waiting = []Wait{next}
	}
}

// waits returns what a call and its children wait on.
func (f *fold) waits(call *Call) (waits []Wait) {
	c := f.state.Call(call.ID)
	if c == nil {
		return nil
	}
	w := Wait{Since: c.Since.Time(), Until: c.Until.Time(), Call: c.ID, Skill: c.Skill, Version: c.Version}
	switch c.Phase {
	case session.Approving:
		w.On, w.Roles = OnApproval, c.Approvers
	case session.Pending:
		w.On = OnPending
	case session.Sent:
		w.On, w.Workers = OnSkill, new(workers(f.view, c))
		if c.ProgressAt != 0 || time.Now().After(w.Until) { // it has started
			w.Until = time.Time{}
		}
	default:
		for _, child := range call.Children {
			waits = append(waits, f.waits(child)...)
		}
		return waits
	}
	return []Wait{w}
}

func workers(view *catalog.View, c *session.Call) int {
	if c.Skill == wire.ModelPrompt {
		return len(view.Agents)
	}
	if v := view.Version(c.Skill, c.Version); v != nil {
		return len(v.Workers)
	}
	return 0
}
