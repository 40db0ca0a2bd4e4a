package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/skillbus/skillbus/internal/authoring/lint"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxManifestBytes = 64 << 10
	// settleTime is how long a change waits for the gateways to start or stop a version's workers.
	settleTime = 10 * time.Second
)

// review is what the form is told of a manifest.
type review struct {
	Errors   []string `json:"errors"`
	Warnings []string `json:"warnings"`

	manifest skill.Manifest
}

func (c *console) review(r *http.Request) (review, error) {
	v := review{Errors: []string{}, Warnings: []string{}}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxManifestBytes+1))
	if err != nil || len(body) > maxManifestBytes {
		return v, invalidf("a manifest must arrive whole, and have at most %d KB", maxManifestBytes>>10)
	}
	if v.manifest, err = made.Parse(body); err == nil {
		err = c.policy.CheckNew(&v.manifest, c.Catalog)
		for _, f := range lint.Registered(&v.manifest, c.callable()) {
			if text := strings.TrimPrefix(f.Field+": "+f.Message, ": "); f.Severity == lint.Error {
				v.Errors = append(v.Errors, text)
			} else {
				v.Warnings = append(v.Warnings, text)
			}
		}
	}
	if err != nil {
		v.Errors = append(strings.Split(err.Error(), "\n"), v.Errors...)
	}
	return v, nil
}

// callable has, for each skill, the version that a step would call.
func (c *console) callable() (manifests []*skill.Manifest) {
	for _, s := range c.Catalog.View().Skills {
		v := s.Foremost()
		if v == nil {
			v = s.Versions[0]
		}
		manifests = append(manifests, v.Manifest)
	}
	return manifests
}

func (c *console) lint(r *http.Request) (any, error) { return c.review(r) }

func (c *console) create(r *http.Request) (any, error) {
	v, err := c.review(r)
	if err != nil {
		return nil, err
	}
	if len(v.Errors) > 0 {
		return nil, invalidf("%s", strings.Join(v.Errors, "\n"))
	}
	m := v.manifest
	if err := c.store.Add(r.Context(), m, gateway.Operator(r).Key()); err != nil {
		return nil, err
	}
	served := c.settle(r.Context(), &m, true)
	return map[string]any{"name": m.Name, "version": m.Version, "served": served}, nil
}

// settle reports whether a version came to be served, or not served, in time.
func (c *console) settle(ctx context.Context, m *skill.Manifest, served bool) bool {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	_, err := c.Catalog.Await(ctx, func(view *catalog.View) bool {
		v := view.Version(m.Name, m.Version)
		return served == (v != nil && len(v.Workers) > 0)
	})
	return err == nil
}

func (c *console) listMade(r *http.Request) (any, error) {
	type row struct {
		made.Skill
		// Refusal says why this gateway does not serve it.
		Refusal string `json:"refusal,omitempty"`
	}
	stored, err := c.store.List(r.Context())
	rows := make([]row, len(stored))
	for i, s := range stored {
		rows[i].Skill = s
		if err := c.policy.Check(&s.Manifest, c.Catalog.View()); err != nil {
			rows[i].Refusal = err.Error()
		}
	}
	return map[string]any{"policy": c.policy, "skills": rows}, err
}

// deleteMade retires a version, so that no call is left without a worker, and then forgets it.
func (c *console) deleteMade(r *http.Request) (any, error) {
	ctx := r.Context()
	order := rollout.Order{Skill: r.PathValue("skill"), Version: r.PathValue("version"), By: gateway.Operator(r).Key(), Reason: "deleted in the console"}
	stored, err := c.store.List(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(stored, func(s made.Skill) bool { return s.Manifest.Name == order.Skill && s.Manifest.Version == order.Version })
	if i < 0 {
		return nil, fmt.Errorf("the console has made no such version: %w", catalog.ErrUnknown)
	}
	m := &stored[i].Manifest
	v := c.Catalog.View().Version(m.Name, m.Version)
	if v == nil || !made.Owns(v.Manifest) { // what the catalog has under this name is someone else's
		return rollout.Retirement{Removed: true}, c.store.Delete(ctx, m)
	}
	if v.Traffic > 0 {
		return nil, fmt.Errorf("it has traffic, so disable it or promote another version first; %w", rollout.ErrRefused)
	}
	state, err := c.operator.Retire(ctx, order)
	if err != nil {
		return nil, err
	}
	if state.Calls > 0 {
		return nil, invalidf("it is retired, and has %d calls left; delete it again once they have ended", state.Calls)
	}
	if err := c.store.Delete(ctx, m); err != nil || state.Removed {
		return state, err
	}
	c.settle(ctx, m, false)
	return c.operator.Retire(ctx, order)
}
