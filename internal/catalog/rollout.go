package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// StageRetired is the stage of a version that gets no new calls and finishes those that it has.
const StageRetired skill.Stage = "retired"

// Rollout is what operators have decided about one skill. It overrides the manifests and outlasts restarts.
type Rollout struct {
	Name string `json:"name"`
	// Revision counts the changes.
	Revision int  `json:"revision"`
	Disabled bool `json:"disabled,omitempty"`
	// Versions holds the overrides by version.
	Versions map[string]Override `json:"versions,omitempty"`
	// History holds the latest changes, oldest first.
	History []Change `json:"history,omitempty"`
}

// Override replaces what a manifest says of its release.
type Override struct {
	Stage skill.Stage `json:"stage,omitempty"`
	// Traffic and Sample are in percent.
	Traffic *float64 `json:"traffic,omitempty"`
	Sample  *float64 `json:"sample,omitempty"`
	// Disabled is apart from Stage, so that enabling a version puts it back where it was.
	Disabled   bool `json:"disabled,omitempty"`
	RolledBack bool `json:"rolled_back,omitempty"`
	// Trial is the revision from which calls count for or against a canary.
	Trial int   `json:"trial,omitempty"`
	Auto  *Auto `json:"auto,omitempty"`
}

// Auto is a rollout that goes on by itself. Each step lasts for both StepTime and StepCalls good calls.
type Auto struct {
	StepTime  skill.Seconds `json:"step_seconds"`
	StepCalls int64         `json:"step_calls"`
	// Since and Revision say when the present step began.
	Since    time.Time `json:"since,omitzero"`
	Revision int       `json:"revision,omitempty"`
}

// Change is one entry of a skill's history.
type Change struct {
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
	By       string    `json:"by"`
	Reason   string    `json:"reason,omitempty"`
	// Version is empty for a change to the whole skill.
	Version string `json:"version,omitempty"`
	Action  string `json:"action"`
}

// Rollout returns what has been decided about a skill, even one that has left the catalog, or nil.
func (c *Catalog) Rollout(name string) *Rollout {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rollouts[rolloutKey+name].value
}

const maxHistory = 200

// Amend changes a skill's rollout and records the change, as one write. edit gets the skill as it
// stands and the next revision to fill in, and is called again if another writer comes between.
// Amend returns once this catalog's view shows the change.
func (c *Catalog) Amend(ctx context.Context, name string, edit func(now *Skill, next *Rollout) (Change, error)) (Change, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(5*time.Millisecond),
		backoff.WithMaxInterval(200*time.Millisecond), backoff.WithMaxElapsedTime(10*time.Second))
	change, err := backoff.RetryWithData(func() (Change, error) { return c.amend(ctx, name, edit) }, backoff.WithContext(pauses, ctx))
	if err == nil {
		_, err = c.Await(ctx, func(v *View) bool { return v.Skill(name) == nil || v.Skill(name).Rollout.Revision >= change.Revision })
	}
	return change, err
}

var errStale = errors.New("the catalog's replica is behind")

func (c *Catalog) amend(ctx context.Context, name string, edit func(*Skill, *Rollout) (Change, error)) (change Change, err error) {
	known, err := c.View().Find(name)
	if err != nil {
		return change, backoff.Permanent(err)
	}
	stored, last := &Rollout{Name: name}, uint64(0)
	switch entry, err := c.skills.Get(ctx, rolloutKey+name); {
	case err == nil:
		if err := wire.Unmarshal(entry.Value(), stored); err != nil {
			return change, backoff.Permanent(fmt.Errorf("read the rollout of %s: %w", name, err))
		}
		last = entry.Revision()
	case !errors.Is(err, jetstream.ErrKeyNotFound):
		return change, err
	}
	// A stale read would fail the write, but edit could refuse on its word before that.
	if stored.Revision < known.Rollout.Revision {
		return change, errStale
	}
	next := stored.next()
	if change, err = edit(known.under(stored), next); err != nil {
		return change, backoff.Permanent(err)
	}
	change.Revision, change.At = next.Revision, time.Now().UTC()
	next.History = append(slices.Clone(stored.History[max(len(stored.History)+1-maxHistory, 0):]), change)
	if last == 0 {
		_, err = c.skills.Create(ctx, rolloutKey+name, wire.JSON(next))
	} else {
		_, err = c.skills.Update(ctx, rolloutKey+name, wire.JSON(next), last)
	}
	if _, refused := errors.AsType[*jetstream.APIError](err); err != nil && !refused && !errors.Is(err, jetstream.ErrKeyExists) {
		return change, backoff.Permanent(fmt.Errorf("the change may or may not be stored; see the skill's history: %w", err))
	}
	return change, err
}

// next returns a copy to make the following revision of.
func (r *Rollout) next() *Rollout {
	next := &Rollout{Name: r.Name, Revision: r.Revision + 1, Disabled: r.Disabled, Versions: map[string]Override{}}
	maps.Copy(next.Versions, r.Versions)
	return next
}

// under returns the skill as another rollout would arrange it.
func (s *Skill) under(r *Rollout) *Skill {
	other := &Skill{Name: s.Name, Rollout: r}
	for _, v := range s.Versions {
		other.Versions = append(other.Versions, &Version{Manifest: v.Manifest, Workers: v.Workers, Healthy: v.Healthy, order: v.order})
	}
	other.arrange()
	return other
}

// Supposing returns the view in which one version serves all of its skill's sessions.
func (v *View) Supposing(version *Version) *View {
	alone := &Skill{Name: version.Name, Versions: []*Version{version}}
	alone = alone.under(&Rollout{Versions: map[string]Override{version.Version: {Stage: skill.StageLive, Traffic: new(100.0)}}})
	other := *v
	other.Skills, other.byName = slices.Clone(v.Skills), maps.Clone(v.byName)
	other.Skills[slices.Index(v.Skills, v.byName[version.Name])], other.byName[version.Name] = alone, alone
	return &other
}
