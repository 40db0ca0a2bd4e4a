package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/skillbus/skillbus/skill"
)

// Version is one version of a skill, and how it stands in the fleet.
type Version struct {
	// Manifest is shared by all views until it is registered anew. Its Run holds only a workflow's steps and reply.
	*skill.Manifest
	// Stage is the manifest's, unless a rollout overrides it.
	Stage skill.Stage
	// Canary is set for a live version that is limited to a share of sessions.
	Canary bool
	// Traffic is the percentage of sessions that the version serves now.
	Traffic float64
	// Sample is the share of turns or calls, from 0 to 1, that the version shadows in that stage.
	Sample float64
	// RolledBack is set from a rollback until the version is rolled out again.
	RolledBack bool
	// Workers lists those that serve it, and Healthy those of them whose breaker is closed.
	Workers, Healthy []string

	order *semver.Version
	share float64 // a canary's limit, in percent
}

// Skill is all the versions of one name.
type Skill struct {
	Name string
	// Versions are ordered highest first.
	Versions []*Version
	// Stable serves the sessions that no canary does. It is nil if there is no such version.
	Stable *Version
	// Disabled is set while an operator has the whole skill switched off.
	Disabled bool
	Rollout  *Rollout
	// Canaries are those that serve a share of sessions now, highest first.
	Canaries []*Version
	// Split differs whenever the traffic is shared out differently.
	Split string
}

// View is the catalog at one moment. It never changes.
type View struct {
	// Skills are ordered by name.
	Skills []*Skill
	// Workers are the living workers of both kinds, ordered by ID.
	Workers []*Presence
	// Agents are the IDs of the agent workers among them.
	Agents []string
	// Shadows are the versions in shadow that have a worker.
	Shadows []*Version

	passes   []Pass
	byName   map[string]*Skill
	outdated chan struct{}
}

func newView(manifests []*skill.Manifest, rollouts []*Rollout, passes []*Pass, workers []*Presence, outdated chan struct{}) *View {
	v := &View{Workers: workers, byName: make(map[string]*Skill, len(manifests)), outdated: outdated}
	byRef := make(map[string]*Version, len(manifests))
	for _, m := range manifests {
		order, err := semver.NewVersion(m.Version)
		if err != nil {
			continue
		}
		s := v.byName[m.Name]
		if s == nil {
			s = &Skill{Name: m.Name, Rollout: &Rollout{Name: m.Name}}
			v.byName[m.Name], v.Skills = s, append(v.Skills, s)
		}
		version := &Version{Manifest: m, order: order}
		s.Versions, byRef[Ref(m.Name, m.Version)] = append(s.Versions, version), version
	}
	for _, r := range rollouts {
		if s := v.byName[r.Name]; s != nil {
			s.Rollout = r
		}
	}
	for _, p := range passes {
		v.passes = append(v.passes, *p)
	}
	for _, w := range workers {
		if w.Agent {
			v.Agents = append(v.Agents, w.ID)
		}
		for _, ref := range w.Serves {
			if version := byRef[ref]; version != nil {
				version.Workers = append(version.Workers, w.ID)
				if !slices.Contains(w.Broken, ref) {
					version.Healthy = append(version.Healthy, w.ID)
				}
			}
		}
	}
	slices.SortFunc(v.Skills, func(a, b *Skill) int { return cmp.Compare(a.Name, b.Name) })
	for _, s := range v.Skills {
		s.arrange()
		for _, version := range s.Versions {
			if version.Stage == skill.StageShadow && len(version.Workers) > 0 {
				v.Shadows = append(v.Shadows, version)
			}
		}
	}
	return v
}

// Outdated closes when there is a newer view.
func (v *View) Outdated() <-chan struct{} { return v.outdated }

// Skill returns the skill of that name, or nil.
func (v *View) Skill(name string) *Skill { return v.byName[name] }

// Version returns one version, or nil.
func (v *View) Version(name, version string) *Version {
	if s := v.byName[name]; s != nil {
		for _, each := range s.Versions {
			if each.Version == version {
				return each
			}
		}
	}
	return nil
}

// ErrUnknown means that the catalog has no such skill or version.
var ErrUnknown = errors.New("not in the catalog")

// Find is Skill for a name that a person gave.
func (v *View) Find(name string) (*Skill, error) {
	if s := v.byName[name]; s != nil {
		return s, nil
	}
	return nil, fmt.Errorf("the skill %.64q is %w; `skillbus skills list` shows what is", name, ErrUnknown)
}

// Find returns the version that a person named.
func (s *Skill) Find(version string) (*Version, error) {
	var known []string
	for _, v := range s.Versions {
		if v.Version == version {
			return v, nil
		}
		known = append(known, v.Version)
	}
	return nil, fmt.Errorf("version %.64q of %s is %w, which has %s", version, s.Name, ErrUnknown, strings.Join(known, ", "))
}

// Leads reports whether an agent worker is the one to do what one does for all.
// For a moment two may think so, or none.
func (v *View) Leads(worker string) bool { return len(v.Agents) > 0 && v.Agents[0] == worker }

// Alive reports whether a worker's heartbeat is current.
func (v *View) Alive(worker string) bool {
	return slices.ContainsFunc(v.Workers, func(p *Presence) bool { return p.ID == worker })
}
