package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/shadow"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxHours      = 24
	shadowSamples = 10
	replayCalls   = 100
)

// version is a skill version with its load and its figures.
type version struct {
	inspect.Skill
	Effects    skill.Effects `json:"side_effects"`
	Made       bool          `json:"made"`
	RolledBack bool          `json:"rolled_back"`
	Auto       bool          `json:"auto"`
	Stats      stats.Version `json:"stats"`
}

// versions reports on one skill with its series, or with no name on all.
func (c *console) versions(r *http.Request, view *catalog.View, name string) ([]version, error) {
	hours, err := number(r, "hours", 1, maxHours)
	if err != nil {
		return nil, err
	}
	report, err := stats.Report(r.Context(), c.Bus, view, stats.Query{Skill: name, Series: name != "",
		Since: time.Now().Add(-time.Duration(hours) * time.Hour)})
	if err != nil {
		return nil, err
	}
	listed, err := c.Skills(r.Context(), true)
	loads := map[string]inspect.Skill{}
	for _, s := range listed {
		loads[catalog.Ref(s.Name, s.Version)] = s
	}
	rows := []version{}
	for _, figures := range report {
		if s, ok := loads[catalog.Ref(figures.Name, figures.Version)]; ok {
			v, override := view.Version(s.Name, s.Version), view.Skill(s.Name).Rollout.Versions[s.Version]
			rows = append(rows, version{s, v.SideEffects, made.Owns(v.Manifest), v.RolledBack, override.Auto != nil, figures})
		}
	}
	return rows, err
}

func (c *console) skills(r *http.Request) (any, error) { return c.versions(r, c.Catalog.View(), "") }

func (c *console) skill(r *http.Request) (any, error) {
	view := c.Catalog.View()
	s, err := view.Find(r.PathValue("skill"))
	if err != nil {
		return nil, err
	}
	versions, err := c.versions(r, view, s.Name)
	history := slices.Clone(s.Rollout.History)
	slices.Reverse(history)
	return map[string]any{"versions": versions, "disabled": s.Disabled, "history": history, "period_seconds": stats.Period.Seconds()}, err
}

func (c *console) shadow(r *http.Request) (any, error) {
	return shadow.Summarize(r.Context(), c.Bus, c.Catalog.View(),
		shadow.Query{Skill: r.PathValue("skill"), Version: r.URL.Query().Get("version"), Samples: shadowSamples})
}

// change steers a rollout in the name of the operator's key.
func (c *console) change(r *http.Request) (any, error) {
	var body struct {
		Version string `json:"version"`
		Reason  string `json:"reason"`
		rollout.Setting
	}
	if err := decode(r, &body); err != nil {
		return nil, err
	}
	ctx, order := r.Context(), rollout.Order{Skill: r.PathValue("skill"), Version: body.Version, By: gateway.Operator(r).Key(), Reason: body.Reason}
	switch r.PathValue("action") {
	case "rollout":
		return c.operator.Set(ctx, order, body.Setting)
	case "promote":
		return c.operator.Promote(ctx, order)
	case "rollback":
		return c.operator.Rollback(ctx, order)
	case "disable":
		return c.operator.Disable(ctx, order)
	case "enable":
		return c.operator.Enable(ctx, order)
	case "replay":
		sent, err := shadow.Replay(ctx, c.Bus, c.Catalog.View(), order.Skill, order.Version, replayCalls)
		return map[string]int{"replayed": sent}, err
	}
	return nil, invalidf("the action must be rollout, promote, rollback, disable, enable or replay")
}
