package workflow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

// Error is a fault in a workflow.
type Error struct {
	// Field is the path of what is at fault, such as steps.2.when or reply.
	Field string
	text  string
}

func (e *Error) Error() string { return e.text }

// idPattern leaves out "-", which a condition would read as a minus.
var idPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// Check says why the steps and the reply template cannot run, as an [*Error].
func Check(steps []skill.Step, reply string) error {
	if len(steps) == 0 || len(steps) > MaxSteps {
		return &Error{"steps", fmt.Sprintf("there are %d steps; give 1 to %d", len(steps), MaxSteps)}
	}
	var c checker
	for i, step := range steps {
		if !idPattern.MatchString(step.ID) {
			return stepError(i, step, "id", errors.New("must be 1 to 64 letters, digits and _, starting with a letter"))
		}
		if slices.Contains(c.ids, step.ID) {
			return stepError(i, step, "id", errors.New("is used by an earlier step too"))
		}
		c.ids = append(c.ids, step.ID)
	}
	needs := map[string][]string{}
	for i, step := range steps {
		if field, err := c.step(step); err != nil {
			return stepError(i, step, field, err)
		}
		needs[step.ID] = Needs(step)
	}
	waitsFor := func(id string) []string { return needs[id] }
	if cycle := Cycle(c.ids, waitsFor); cycle != nil {
		field := fmt.Sprintf("steps.%d", slices.Index(c.ids, cycle[0]))
		return &Error{field, "steps wait for each other in a cycle: " + strings.Join(cycle, " -> ")}
	}
	for i, step := range steps {
		if err := checkRollback(step, waitsFor); err != nil {
			return stepError(i, step, "rollback", err)
		}
	}
	if err := c.templates(reply); err != nil {
		return &Error{"reply", "reply " + err.Error()}
	}
	return nil
}

func stepError(i int, step skill.Step, field string, err error) error {
	return &Error{fmt.Sprintf("steps.%d.%s", i, field), fmt.Sprintf("step %.64q: %s %v", step.ID, field, err)}
}

type checker struct{ ids []string }

func (c checker) step(step skill.Step) (field string, err error) {
	if (step.Skill == "") == (strings.TrimSpace(step.Prompt) == "") {
		return "skill", errors.New("or prompt is needed, but not both")
	}
	if step.Prompt != "" && len(step.Arguments) > 0 && string(step.Arguments) != "{}" {
		return "arguments", errors.New("go with a skill; a prompt takes {placeholders} in its text")
	}
	for _, part := range []struct {
		field string
		err   error
	}{
		{"arguments", c.arguments(step.Arguments)},
		{"prompt", c.templates(step.Prompt)},
		{"after", c.known(step.After)},
		{"when", c.condition(step.When)},
		{"fallback", c.action(step.Fallback)},
		{"rollback", c.action(step.Rollback)},
	} {
		if part.err != nil {
			return part.field, part.err
		}
	}
	return "", nil
}

func (c checker) action(action *skill.Action) error {
	if action == nil {
		return nil
	}
	if action.Skill == "" {
		return errors.New("needs a skill")
	}
	return c.arguments(action.Arguments)
}

func (c checker) arguments(template json.RawMessage) error {
	if len(template) == 0 || string(template) == "null" {
		return nil
	}
	texts := jsonpath.Strings(template)
	isObject := bytes.HasPrefix(bytes.TrimSpace(template), []byte("{"))
	isReference := template[0] == '"' && len(references(texts...)) == 1
	if isReference {
		_, isReference = jsonpath.Sole(texts[0])
	}
	if !json.Valid(template) || !isObject && !isReference {
		return errors.New("must be an object, or one placeholder that stands for an object")
	}
	return c.templates(texts...)
}

// templates also catches near misses, which would otherwise reach a skill as plain text.
func (c checker) templates(texts ...string) error {
	for _, text := range texts {
		for _, path := range jsonpath.Placeholders(text, append([]string{"step", "args", "argument", "context"}, c.ids...)...) {
			if names := jsonpath.Split(path); len(names) > 1 && names[0] != "steps" && names[0] != "arguments" {
				return fmt.Errorf("has {%s}; write {steps.ID.field} or {arguments.field}", path)
			}
		}
		for _, path := range references(text) {
			if strings.Contains(text, "{{"+path+"}}") || strings.Contains(text, "{{ "+path+" }}") {
				return fmt.Errorf("has {{%s}}; write it with single braces", path)
			}
		}
	}
	return c.paths(references(texts...))
}

func (c checker) condition(when string) error {
	if when == "" {
		return nil
	}
	compiled, err := compile(when)
	if err != nil {
		return err
	}
	return c.paths(compiled.paths)
}

func (c checker) paths(paths []string) error {
	if slices.Contains(paths, "steps") {
		return errors.New("must say which step it reads, as steps.ID")
	}
	return c.known(stepIDs(paths))
}

func (c checker) known(ids []string) error {
	for _, id := range ids {
		if !slices.Contains(c.ids, id) {
			return fmt.Errorf("names the step %.64q, but the steps are %s", id, strings.Join(c.ids, ", "))
		}
	}
	return nil
}

// checkRollback refuses a rollback that reads a step which may not have run by then.
func checkRollback(step skill.Step, waitsFor func(string) []string) error {
	earlier := []string{step.ID}
	for i := 0; i < len(earlier); i++ {
		for _, id := range waitsFor(earlier[i]) {
			if !slices.Contains(earlier, id) {
				earlier = append(earlier, id)
			}
		}
	}
	rollback := cmp.Or(step.Rollback, &skill.Action{})
	for _, id := range stepIDs(references(jsonpath.Strings(rollback.Arguments)...)) {
		if !slices.Contains(earlier, id) {
			return fmt.Errorf("reads the step %q, which may not have run; add it to after", id)
		}
	}
	return nil
}

// Cycle returns a cycle that can be reached from the starts, first name last again, or nil.
func Cycle(starts []string, next func(string) []string) []string {
	cleared := map[string]bool{}
	var search func(path, names []string) []string
	search = func(path, names []string) []string {
		for _, name := range names {
			if cleared[name] {
				continue
			}
			if i := slices.Index(path, name); i >= 0 {
				return append(path[i:], name)
			}
			if cycle := search(append(path, name), next(name)); cycle != nil {
				return cycle
			}
			cleared[name] = true
		}
		return nil
	}
	return search(nil, starts)
}
