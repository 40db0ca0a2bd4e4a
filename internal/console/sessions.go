package console

import (
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	maxApprovals = 100
	maxTurns     = 1000
)

// overview is what every page shows, and so is asked for often.
func (c *console) overview(r *http.Request) (any, error) {
	open, err := c.CountApprovals(r.Context(), maxApprovals)
	view := c.Catalog.View()
	return map[string]any{
		"operator": gateway.Operator(r), "keys": !c.config.Gateway.Open(),
		"apps": slices.Sorted(maps.Keys(c.config.Apps)), "agents": slices.Sorted(maps.Keys(c.config.Agents)),
		"agent_workers": len(view.Agents), "skill_workers": len(view.Workers) - len(view.Agents),
		"approvals": open, "max_approvals": maxApprovals,
	}, err
}

func (c *console) approvals(r *http.Request) (any, error) {
	return c.Approvals(r.Context(), "", maxApprovals)
}

func (c *console) sessions(r *http.Request) (_ any, err error) {
	q := inspect.Query{App: r.URL.Query().Get("app"), User: r.URL.Query().Get("user")}
	if err := event.CheckName("app", q.App); q.App != "" && err != nil {
		return nil, invalid{err}
	}
	if q.Before, err = number(r, "before", 0, math.MaxInt64); err != nil {
		return nil, err
	}
	page, err := c.Sessions(r.Context(), q)
	return struct {
		inspect.Page
		Broken []string `json:"broken"`
	}{page, broken(c.Catalog.View())}, err
}

func (c *console) story(r *http.Request) (any, error) {
	s := wire.Session{App: r.PathValue("app"), ID: r.PathValue("session")}
	if err := s.Check(); err != nil {
		return nil, invalid{err}
	}
	last, err := number(r, "last", 20, maxTurns)
	if err != nil {
		return nil, err
	}
	story, err := c.Story(r.Context(), s, max(int(last), 1))
	if err != nil {
		return nil, err
	}
	// An approver needs the injected values, which only the open approval has.
	approvals := []inspect.Approval{}
	if awaitsApproval(story) {
		if approvals, err = c.ApprovalsOf(r.Context(), s); err != nil {
			return nil, err
		}
	}
	return struct {
		*inspect.Story
		Approvals []inspect.Approval `json:"approvals"`
		Broken    []string           `json:"broken"`
	}{story, approvals, broken(c.Catalog.View())}, nil
}

func awaitsApproval(story *inspect.Story) bool {
	var waits []inspect.Wait
	for _, t := range story.Turns {
		waits = append(waits, t.Waiting...)
	}
	for _, t := range story.Tasks {
		waits = append(waits, t.Waiting...)
	}
	return slices.ContainsFunc(waits, func(w inspect.Wait) bool { return w.On == inspect.OnApproval })
}

// broken names the versions whose breaker is open on every worker.
func broken(view *catalog.View) []string {
	refs := []string{}
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			if len(v.Workers) > 0 && len(v.Healthy) == 0 {
				refs = append(refs, catalog.Ref(v.Name, v.Version))
			}
		}
	}
	return refs
}
