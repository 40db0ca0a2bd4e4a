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

func (in Inspector) approvals(ctx context.Context, match wire.Session, limit int) ([]Approval, error) {
	var open []bus.OpenApproval
	for a, err := range in.Bus.Approvals(ctx, match) {
		if bus.Missing(err) {
			break
		} else if err != nil {
			return nil, err
		}
		if open = append(open, a); len(open) == limit {
			break
		}
	}
	view := in.Catalog.View()
	parentsMatter := handsDownSecrets(view)
	return gather(ctx, open, func(ctx context.Context, a bus.OpenApproval) ([]Approval, error) {
		e, state := a.Approval, &session.State{}
		c := &session.Call{Opened: session.Opened{Skill: e.Skill, Arguments: e.Arguments}}
		if parentsMatter { // only the journal knows them
			f, err := in.tail(ctx, a.Session, 0)
			if err != nil || f.state.Call(a.Call) == nil { // it has ended meanwhile
				return nil, err
			}
			state, c.Parent = f.state, f.state.Call(a.Call).Parent
		}
		arguments := json.RawMessage(jsonpath.Masked)
		if view.Skill(e.Skill) != nil {
			arguments = maskedArguments(view, state, c)
		}
		return []Approval{{Place: placeOf(a.Session), Request: e.Request, Call: a.Call, Skill: e.Skill, Arguments: arguments,
			Injected: e.Injected, User: e.User.Key(), Roles: e.Roles, Since: a.Since, Expires: e.Expires}}, nil
	})
}
