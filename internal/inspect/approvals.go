package inspect

import (
	"context"
	"encoding/json"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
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

// approvals reads each one's session, since only the journal knows the parents, whose secrets a call may hold.
func (in Inspector) approvals(ctx context.Context, match wire.Session, limit int) ([]Approval, error) {
	listed, err := in.listedApprovals(ctx, match, limit)
	if err != nil {
		return nil, err
	}
	return gather(ctx, listed, func(ctx context.Context, a bus.OpenApproval) ([]Approval, error) {
		f, err := in.tail(ctx, a.Session, 0)
		if err != nil {
			return nil, err
		}
		c := f.state.Call(a.Call)
		if c == nil || c.Phase != session.Approving { // it has been answered meanwhile
			return nil, nil
		}
		for _, each := range f.state.Calls {
			each.Version = "" // any version will do, or an upgrade would leave the approver nothing to judge by
		}
		origin, arguments := f.state.OriginOf(c), maskedArguments(f.view, f.state, c)
		return []Approval{{Place: placeOf(a.Session), Request: origin.ID, Call: c.ID, Skill: c.Skill, Arguments: arguments,
			Injected: c.Injected, User: origin.User.Key(), Roles: c.Approvers, Since: c.Since.Time(), Expires: c.Until.Time()}}, nil
	})
}
