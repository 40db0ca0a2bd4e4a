package catalog

import (
	"context"
	"slices"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Pass says that a call to a skill version succeeded on top of a version of another skill,
// one of its dependencies or steps.
type Pass struct {
	Skill      string `json:"skill"`
	Version    string `json:"version"`
	Dependency string `json:"dependency"`
	With       string `json:"with"`
}

// NotePass stores a pass, unless the catalog has it already.
func (c *Catalog) NotePass(ctx context.Context, p Pass) (err error) {
	if !slices.Contains(c.View().passes, p) {
		key := passKey + p.Skill + "." + bus.VersionToken(p.Version) + "." + p.Dependency + "." + bus.VersionToken(p.With)
		_, err = c.skills.Put(ctx, key, wire.JSON(p))
	}
	return err
}

// Unverified lists, each as a [Ref], the upgraded skills that a version builds on and has not yet passed with.
func (v *View) Unverified(version *Version) (refs []string) {
	for _, name := range version.buildsOn() {
		s := v.Skill(name)
		if s == nil || s.Stable == nil {
			continue
		}
		want := Pass{version.Name, version.Version, name, s.Stable.Version}
		upgraded := s.Stable != s.Versions[len(s.Versions)-1] || slices.ContainsFunc(v.passes, func(p Pass) bool {
			return p.Skill == want.Skill && p.Version == want.Version && p.Dependency == name
		})
		if upgraded && !slices.Contains(v.passes, want) {
			refs = append(refs, Ref(name, want.With))
		}
	}
	return refs
}

func (v *Version) buildsOn() []string {
	names := slices.Clone(v.Dependencies)
	for _, step := range v.Run.Steps {
		names = append(names, step.Skill)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
