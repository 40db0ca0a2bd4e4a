package inspect

import (
	"context"
	"encoding/json"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Approval is a call that waits for a person.
type Approval struct {
	Place
	Request   string          `json:"request"`
	Call      string          `json:"call"`
	Skill     string          `json:"skill"`
	Arguments json.RawMessage `json:"arguments"`
	Injected  json.RawMessage `json:"injected,omitempty"`
	User      string          `json:"user,omitempty"`
	// Roles are those that may approve; anyone if there are none.
	Roles   []string  `json:"roles,omitempty"`
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
}

// Approvals lists up to limit open approvals, oldest first, or with 0 all.
func (in Inspector) Approvals(ctx context.Context, app string, limit int) ([]Approval, error) {
	match, err := sessionsOf(app)
	if err != nil {
		return nil, err
	}
	return in.approvals(ctx, match, limit)
}

// ApprovalsOf lists one session's open approvals, oldest first.
func (in Inspector) ApprovalsOf(ctx context.Context, s wire.Session) ([]Approval, error) {
	return in.approvals(ctx, s, 0)
}

// CountApprovals counts the open approvals, up to limit. It reads no session.
func (in Inspector) CountApprovals(ctx context.Context, limit int) (int, error) {
	listed, err := in.listedApprovals(ctx, bus.AnySession, limit)
	return len(listed), err
}

func (in Inspector) listedApprovals(ctx context.Context, match wire.Session, limit int) (listed []bus.OpenApproval, _ error) {
	for a, err := range in.Bus.Approvals(ctx, match) {
		if bus.Missing(err) {
			break
		} else if err != nil {
			return nil, err
		}
		if listed = append(listed, a); len(listed) == limit {
			break
		}
	}
	return listed, nil
}

func (in Inspector) approvals(ctx context.Context, match wire.Session, limit int) ([]Approval, error) {
	listed, err := in.listedApprovals(ctx, match, limit)
	if err != nil {
		return nil, err
	}
	return gather(ctx, listed, func(ctx context.Context, a bus.OpenApproval) ([]Approval, error) {
		arguments, err := in.argumentsToApprove(ctx, a)
		if arguments == nil {
			return nil, err
		}
		e := a.Approval
		return []Approval{{Place: placeOf(a.Session), Request: e.Request, Call: a.Call, Skill: e.Skill, Arguments: arguments,
			Injected: e.Injected, User: e.User.Key(), Roles: e.Roles, Since: a.Since, Expires: e.Expires}}, nil
	})
}

// argumentsToApprove returns nil if the call no longer waits. It goes by any version of a skill,
// or an upgrade would leave the approver nothing to judge by.
func (in Inspector) argumentsToApprove(ctx context.Context, a bus.OpenApproval) (json.RawMessage, error) {
	if a.Parentless {
		c := &session.Call{Opened: session.Opened{Skill: a.Approval.Skill, Arguments: a.Approval.Arguments}}
		return maskedArguments(in.Catalog.View(), &session.State{}, c), nil
	}
	f, err := in.tail(ctx, a.Session, 0) // only the journal knows the parents, whose secrets the call may hold
	if unreadable(err) {
		return json.RawMessage(jsonpath.Masked), nil
	} else if err != nil {
		return nil, err
	}
	c := f.state.Call(a.Call)
	if c == nil || c.Phase != session.Approving {
		return nil, nil
	}
	for _, each := range f.state.Calls {
		each.Version = ""
	}
	return maskedArguments(f.view, f.state, c), nil
}
