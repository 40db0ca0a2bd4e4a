// Package authoring reads skills for the tools of those who write them. Each tool is a package below it.
package authoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/skillbus/skillbus/internal/jsonl"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

// Load reads manifests and starts nothing. It returns the good skills and the joined errors of the bad.
// A Go skill gets its schemas from its function, if that is among builtins.
func Load(paths []string, builtins []skill.Builtin) ([]manifest.Skill, error) {
	var skills []manifest.Skill
	var errs []error
	seen := map[[2]string]manifest.Skill{}
	for _, path := range paths {
		read := manifest.Load
		if ext := strings.ToLower(filepath.Ext(path)); ext == ".jsonl" || ext == ".ndjson" {
			read = loadLines
		}
		found, err := read(path)
		errs = append(errs, err)
		for _, s := range found {
			key := [2]string{s.Name, s.Version}
			if other, twice := seen[key]; twice {
				if s.Dir == "" || s.Dir != other.Dir || filepath.Base(s.File) != filepath.Base(other.File) {
					errs = append(errs, fmt.Errorf("%s: %s %s is also in %s", s.File, s.Name, s.Version, other.File))
				}
			} else if err := bind(&s, builtins); err != nil {
				errs = append(errs, err)
			} else {
				seen[key], skills = s, append(skills, s)
			}
		}
	}
	return skills, errors.Join(errs...)
}

func bind(s *manifest.Skill, builtins []skill.Builtin) error {
	for _, b := range builtins {
		if b.Name == s.Run.Builtin {
			if err := manifest.Bind(&s.Manifest, b); err != nil {
				return fmt.Errorf("%s: %w", s.File, err)
			}
		}
	}
	return nil
}

// loadLines reads a manifest from each line. It only describes its skill, so it needs no version or run.
func loadLines(path string) (skills []manifest.Skill, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read skills: %w", err)
	}
	defer f.Close()
	for line, err := range jsonl.Lines(path, f) {
		s := manifest.Skill{File: fmt.Sprintf("%s:%d", path, line.Number)}
		if err == nil {
			err = line.Decode(&s.Manifest)
		}
		if err != nil {
			return nil, err
		}
		s.Version, s.Run = cmp.Or(s.Version, "1.0.0"), skill.Run{Builtin: s.File}
		if err := manifest.Complete(&s.Manifest); err != nil {
			return nil, line.Errorf("%w", err)
		}
		skills = append(skills, s)
	}
	if len(skills) == 0 {
		return nil, fmt.Errorf("%s has no skills", path)
	}
	return skills, nil
}

// Offered returns the skills as an agent would know them once they are registered. It asks each
// MCP server for its tools.
func Offered(ctx context.Context, skills []manifest.Skill, log *slog.Logger) ([]*skill.Manifest, error) {
	var all []*skill.Manifest
	for _, s := range skills {
		if s.Run.MCP == nil {
			all = append(all, &s.Manifest)
			continue
		}
		tools, err := runner.Open(ctx, s.Manifest, runner.Options{Dir: s.Dir, Log: log})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.File, err)
		}
		for _, tool := range tools {
			all = append(all, &tool.Manifest)
			_ = tool.Runner.Close() // it has run nothing
		}
	}
	return Newest(slices.DeleteFunc(all, func(m *skill.Manifest) bool { return m.Stage != skill.StageLive })), nil
}

// Newest keeps the highest version of each name, in name order.
func Newest(skills []*skill.Manifest) []*skill.Manifest {
	byName := map[string]*skill.Manifest{}
	for _, m := range skills {
		if other := byName[m.Name]; other == nil || semver.MustParse(other.Version).LessThan(semver.MustParse(m.Version)) {
			byName[m.Name] = m
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *skill.Manifest) int { return cmp.Compare(a.Name, b.Name) })
}

// Manifests returns the manifests of skills.
func Manifests(skills []manifest.Skill) []*skill.Manifest {
	manifests := make([]*skill.Manifest, len(skills))
	for i := range skills {
		manifests[i] = &skills[i].Manifest
	}
	return manifests
}
