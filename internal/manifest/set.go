package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/workflow"
	"github.com/skillbus/skillbus/skill"
)

// MissingError says that Skill names another skill, Missing, which is not registered.
type MissingError struct{ Skill, Missing string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("skill %s needs the skill %s, which is not registered", e.Skill, e.Missing)
}

// CheckSet checks how skills that are about to be registered fit each other and the known ones.
// The error holds a [*MissingError] only if nothing else is wrong, so that waiting can mend it.
func CheckSet(added []skill.Manifest, known func(name string) (*skill.Manifest, bool)) error {
	var faults, missing []error
	for i := range added {
		m := &added[i]
		l := linker{m: m, added: added, known: known}
		for _, name := range Uses(m) {
			if l.find(name) == nil {
				missing = append(missing, &MissingError{m.Name, name})
			}
		}
		l.cycles()
		l.dependencies()
		l.substitutes()
		l.steps()
		for _, err := range l.Faults {
			faults = append(faults, fmt.Errorf("skill %s %s: %w", m.Name, m.Version, err))
		}
	}
	if len(faults) > 0 {
		return errors.Join(faults...)
	}
	return errors.Join(missing...)
}

// linker checks one skill against those that it names.
type linker struct {
	checker
	m     *skill.Manifest
	added []skill.Manifest
	known func(name string) (*skill.Manifest, bool)
}

func (l *linker) find(name string) *skill.Manifest {
	if name == l.m.Name {
		return l.m
	}
	for i := range slices.Backward(l.added) {
		if l.added[i].Name == name {
			return &l.added[i]
		}
	}
	if name != "" && l.known != nil {
		if m, ok := l.known(name); ok {
			return m
		}
	}
	return nil
}

func (l *linker) cycles() {
	cycle := workflow.Cycle([]string{l.m.Name}, func(name string) []string {
		if m := l.find(name); m != nil {
			return calls(m)
		}
		return nil
	})
	l.Want(cycle == nil, "", "skills call each other in a cycle: %s", strings.Join(cycle, " -> "))
}

func (l *linker) dependencies() {
	for _, name := range l.m.Dependencies {
		if other := l.find(name); other != nil {
			l.sameArguments("dependencies", other)
		}
	}
	for _, path := range l.m.Injects {
		names := jsonpath.Split(path)
		if other := l.find(names[0]); other != nil {
			_, ok := shapeOf(other.OutputSchema).at(names[1:])
			l.Want(ok, "injects", "%s is not in the output_schema of %s", path, other.Name)
		}
	}
}

func (l *linker) substitutes() {
	if other := l.find(l.m.FallbackSkill); other != nil {
		l.Want(!other.Effectful(), "fallback_skill", "%s is effectful, and so cannot be a fallback", other.Name)
		l.sameArguments("fallback_skill", other)
		l.sameUnits("fallback_skill", "the output of "+other.Name, shapeOf(other.OutputSchema), shapeOf(l.m.OutputSchema))
	}
	if other := l.find(l.m.RollbackSkill); other != nil {
		l.sameUnits("rollback_skill", other.Name, shapeOf(l.m.InputSchema), shapeOf(other.InputSchema))
	}
}

// sameArguments checks a skill that is given this call's arguments.
func (l *linker) sameArguments(field string, other *skill.Manifest) {
	from, to := shapeOf(l.m.InputSchema), shapeOf(other.InputSchema)
	for _, name := range required(to) {
		_, ok := from.at([]string{name})
		l.Want(ok, field, "%s needs the argument %s, which is not in input_schema", other.Name, name)
	}
	l.sameUnits(field, other.Name, from, to)
}

// required lists the arguments that a caller must give.
func required(s shape) (names []string) {
	properties := s.properties()
	for _, name := range s.keyword("required").Array() {
		if !properties[name.Str].keyword("default").Exists() {
			names = append(names, name.Str)
		}
	}
	return names
}

func (l *linker) steps() {
	for _, t := range workflowTemplates(l.m) {
		for _, text := range t.texts {
			for _, path := range jsonpath.Placeholders(text, "steps") {
				l.Want(len(l.sources(path)) > 0, t.field, "{%s} is not in the output_schema of that step's skill", path)
			}
		}
	}
	for _, a := range actions(l.m) {
		if other := l.find(a.Skill); other != nil {
			l.Want(l.m.Effectful() || !other.Effectful(), "side_effects", "must have write or notify, since a step calls %s", other.Name)
			l.passes(a.field, other.Name, gjson.ParseBytes(a.Arguments), shapeOf(other.InputSchema))
		}
	}
}

// sources gives the shapes that a placeholder's value may have: a step's fallback has its own.
func (l *linker) sources(path string) (found []shape) {
	names := jsonpath.Split(path)
	add := func(s shape, path []string) {
		if s, ok := s.at(path); ok {
			found = append(found, s)
		}
	}
	output := func(name string) {
		if other := l.find(name); other != nil {
			add(shapeOf(other.OutputSchema), names[2:])
		} else {
			add(shape{}, nil)
		}
	}
	if names[0] == "arguments" {
		add(shapeOf(l.m.InputSchema), names[1:])
	}
	for _, step := range l.m.Run.Steps {
		if names[0] == "steps" && len(names) > 1 && step.ID == names[1] {
			if output(step.Skill); step.Fallback != nil {
				output(step.Fallback.Skill)
			}
		}
	}
	return found
}

// passes checks each value that an arguments template hands to a skill.
func (l *linker) passes(field, target string, template gjson.Result, to shape) {
	if path, ok := jsonpath.Sole(template.Str); ok {
		for _, from := range l.sources(path) {
			l.sameUnits(field, target, from, to)
		}
	}
	if template.Type == gjson.JSON {
		for key, child := range template.ForEach {
			below, _ := to.at([]string{key.String()})
			l.passes(field, target+"."+key.String(), child, below)
		}
	}
}

// sameUnits compares what both sides declare, at every depth.
func (l *linker) sameUnits(field, target string, from, to shape) {
	seen := map[[2]string]bool{} // schemas may be recursive
	var compare func(target string, from, to shape)
	compare = func(target string, from, to shape) {
		pair := [2]string{from.part.Raw, to.part.Raw}
		if !from.part.Exists() || !to.part.Exists() || seen[pair] {
			return
		}
		seen[pair] = true
		for _, keyword := range []string{"x-unit", "x-currency", "x-timezone"} {
			given, taken := from.keyword(keyword).String(), to.keyword(keyword).String()
			// Letter case tells units apart (mW, MW), but not currencies or time zones.
			same := given == taken || keyword != "x-unit" && strings.EqualFold(given, taken)
			l.Want(same || given == "" || taken == "", field, "%s is given %s %s where %s is declared", target, keyword, given, taken)
		}
		compare(target, from.items(), to.items())
		given, taken := from.properties(), to.properties()
		for _, name := range slices.Sorted(maps.Keys(taken)) {
			compare(target+"."+name, given[name], taken[name])
		}
	}
	compare(target, from, to)
}
