// Package rehearse runs skills apart from any deployment: to test them, and to drill their failure.
package rehearse

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/skillbus/skillbus/internal/authoring"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/skill"
)

// Sources say where the skills come from.
type Sources struct {
	Paths []string
	// FS holds more skills, which those in Paths may call or replace. They are not tested.
	FS       fs.FS
	Builtins []skill.Builtin
	Log      *slog.Logger
}

// member is one version of a skill.
type member struct {
	skill.Manifest
	input *schema.Schema
	// own is set for a skill from Paths.
	own bool
	// ready runs it. If that is nil, absent says why.
	ready  *executor.Skill
	absent string
}

// cast is every skill of a rehearsal.
type cast []*member

func assemble(ctx context.Context, s Sources) (c cast, err error) {
	found, err := authoring.Load(s.Paths, s.Builtins)
	if err != nil {
		return nil, err
	}
	own := len(found)
	if s.FS != nil {
		more, err := manifest.LoadFS(s.FS)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(more, func(other manifest.Skill) bool {
			return slices.ContainsFunc(found, func(mine manifest.Skill) bool { return mine.Name == other.Name })
		})...)
	}
	for i, each := range found {
		if why := absence(each.Manifest, s.Builtins); why != "" {
			c = append(c, &member{Manifest: each.Manifest, own: i < own, absent: why})
			continue
		}
		source := executor.Sources{Builtins: s.Builtins, Log: slog.New(withPrints{logOf(s).Handler()}), Paths: []string{each.File}}
		if each.Dir == "" {
			source.Paths, source.Manifests = nil, []skill.Manifest{each.Manifest}
		}
		opened, err := executor.Load(ctx, source)
		if err != nil {
			c.close()
			return nil, err
		}
		for _, ready := range opened {
			c = append(c, &member{Manifest: ready.Manifest, own: i < own, ready: ready})
			ready.Retry.MaxAttempts = 1 // a retry would hide a failure
		}
	}
	for _, m := range c {
		m.input, _ = schema.Compile(m.InputSchema) // it has compiled once, to be loaded
	}
	return c, nil
}

// absence says why a sound skill cannot run here.
func absence(m skill.Manifest, builtins []skill.Builtin) string {
	if m.Run.Builtin != "" && !slices.ContainsFunc(builtins, func(b skill.Builtin) bool { return b.Name == m.Run.Builtin }) {
		return "its Go code is in a worker of its own, where `go test` runs it with skilltest"
	}
	for _, name := range m.RequiredEnvVars {
		if _, set := os.LookupEnv(name); !set {
			return name + " is not set"
		}
	}
	return ""
}

func (c cast) close() {
	for _, m := range c {
		if m.ready != nil {
			_ = m.ready.Close() // nothing is lost with its processes
		}
	}
}

// around returns a skill and, of each other name, the version that would serve.
func (c cast) around(lead *member) cast {
	byManifest := map[*skill.Manifest]*member{}
	var live []*skill.Manifest
	for _, m := range c {
		if m == lead || m.Name != lead.Name && m.Stage == skill.StageLive {
			byManifest[&m.Manifest], live = m, append(live, &m.Manifest)
		}
	}
	var serving cast
	for _, m := range authoring.Newest(live) {
		serving = append(serving, byManifest[m])
	}
	return serving
}

func (c cast) find(name string) *member {
	if i := slices.IndexFunc(c, func(m *member) bool { return m.Name == name }); i >= 0 {
		return c[i]
	}
	return nil
}

// reach returns the named skills and all that they may call, or an error for one that is missing.
func (c cast) reach(names ...string) (reached cast, err error) {
	for ; len(names) > 0; names = names[1:] {
		m := c.find(names[0])
		if m == nil {
			return nil, fmt.Errorf("it needs the skill %s, which is not among those given", names[0])
		}
		if !slices.Contains(reached, m) {
			reached, names = append(reached, m), append(names, manifest.Uses(&m.Manifest)...)
		}
	}
	return reached, nil
}

// barred says why a skill may not run, if effects are allowed or not.
func (m *member) barred(effects bool) string {
	if !effects && !m.Harmless() {
		return fmt.Sprintf("%s has the side effects %v", m.Name, m.SideEffects)
	}
	return m.absent
}
