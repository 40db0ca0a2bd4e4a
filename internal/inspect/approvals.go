package inspect

import (
	"context"
	"encoding/json"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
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
	open, view := []Approval{}, in.Catalog.View()
	for a, err := range in.Bus.Approvals(ctx, match) {
		if bus.Missing(err) {
			break
		} else if err != nil {
			return nil, err
		}
		e := a.Approval
		open = append(open, Approval{Place: placeOf(a.Session), Request: e.Request, Call: a.Call, Skill: e.Skill,
			Arguments: mask(view, e.Skill, view.Skill(e.Skill) == nil, e.Arguments), Injected: e.Injected, User: e.User.Key(),
			Roles: e.Roles, Since: a.Since, Expires: e.Expires})
		if len(open) == limit {
			break
		}
	}
	return open, nil
}
