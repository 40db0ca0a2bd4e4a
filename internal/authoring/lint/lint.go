// Package lint finds what would keep a skill from loading, and what would make it a poor one.
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/authoring"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

// Severity says whether a skill works despite a finding.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one thing to fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Rule     string   `json:"rule"`
	Skill    string   `json:"skill,omitempty"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	located := yamlfile.Error{File: cmp.Or(f.File, f.Skill), Line: f.Line, Field: f.Field, Problem: f.Message}
	return fmt.Sprintf("%s: %v (%s)", f.Severity, &located, f.Rule)
}

// Report is what [Paths] found.
type Report struct {
	// Skills counts those that load.
	Skills   int       `json:"skills"`
	Findings []Finding `json:"findings"`
}

// Count counts the findings of one severity.
func (r Report) Count(severity Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}

// Paths checks the skills in files and folders, which may name each other and those served elsewhere. It runs nothing.
func Paths(paths []string, builtins []skill.Builtin, elsewhere []*skill.Manifest) Report {
	skills, err := authoring.Load(paths, builtins)
	r := Report{Skills: len(skills), Findings: faults("manifest", err)}
	known := index(slices.Concat(elsewhere, authoring.Newest(authoring.Manifests(skills))))
	for _, s := range skills {
		c := checker{m: &s.Manifest, known: known, dir: s.Dir, source: source(s)}
		for _, f := range c.run() {
			if f.File = s.File; c.source != nil {
				f.Line, _ = c.source.Line(f.Field)
			}
			r.Findings = append(r.Findings, f)
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return r
}

// Registered checks one of a catalog's skills, which has its defaults filled in and no file.
func Registered(m *skill.Manifest, catalog []*skill.Manifest) []Finding {
	return (&checker{m: m, known: index(catalog)}).run()
}

func index(skills []*skill.Manifest) map[string]*skill.Manifest {
	byName := make(map[string]*skill.Manifest, len(skills))
	for _, m := range skills {
		byName[m.Name] = m
	}
	return byName
}

// source returns a manifest as it is written, or nil if it is not a YAML file.
func source(s manifest.Skill) *yamlfile.File {
	data, err := yamlfile.Read(os.Open, s.File)
	if err != nil || strings.EqualFold(filepath.Ext(s.File), ".md") {
		return nil
	}
	f, _ := yamlfile.Parse(s.File, data) // it has just been loaded
	return f
}

// faults makes a finding of each error that err joins.
func faults(rule string, err error) []Finding {
	found := []Finding{}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			found = append(found, faults(rule, err)...)
		}
	} else if e, ok := errors.AsType[*yamlfile.Error](err); ok {
		found = append(found, Finding{Severity: Error, Rule: rule, File: e.File, Line: e.Line, Field: e.Field, Message: e.Problem})
	} else if err != nil {
		found = append(found, Finding{Severity: Error, Rule: rule, Message: err.Error()})
	}
	return found
}
