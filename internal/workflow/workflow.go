// Package workflow checks the steps of a workflow or plan, and works out each step's condition
// and arguments. It has no I/O and no clock; the session machine runs the steps.
package workflow

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

// MaxSteps is the most steps that a workflow may have.
const MaxSteps = 64

//go:embed plan.schema.json
var planSchema []byte

// PlanSchema describes {"steps": […]} to a model that writes a plan.
var PlanSchema = compact(planSchema)

func compact(doc []byte) json.RawMessage {
	var out bytes.Buffer
	if err := json.Compact(&out, doc); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// Needs returns the ids of the steps that must end before this one starts, sorted.
func Needs(step skill.Step) []string {
	paths := inputs(step)
	if step.Fallback != nil {
		paths = append(paths, references(jsonpath.Strings(step.Fallback.Arguments)...)...)
	}
	if step.When != "" {
		if c, err := compile(step.When); err == nil { // Check reports a broken one
			paths = append(paths, c.paths...)
		}
	}
	ids := append(stepIDs(paths), step.After...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// inputs lists the paths that a step's own call reads.
func inputs(step skill.Step) []string {
	return references(append(jsonpath.Strings(step.Arguments), step.Prompt)...)
}

func references(templates ...string) (paths []string) {
	for _, template := range templates {
		paths = append(paths, jsonpath.Placeholders(template, "arguments", "steps")...)
	}
	return paths
}

func stepIDs(paths []string) (ids []string) {
	for _, path := range paths {
		if names := jsonpath.Split(path); names[0] == "steps" && len(names) > 1 {
			ids = append(ids, names[1])
		}
	}
	return ids
}

// Scope is what a step can read.
type Scope struct {
	Arguments json.RawMessage
	// Outputs holds each finished step's output by id. A skipped step has no entry.
	Outputs map[string]json.RawMessage
}

// Skips reports whether a step whose [Needs] have all ended is left out: its condition does not
// hold, or its arguments or prompt use the output of a skipped step.
func (s Scope) Skips(step skill.Step) (bool, error) {
	for _, id := range stepIDs(inputs(step)) {
		if _, ran := s.Outputs[id]; !ran {
			return true, nil
		}
	}
	holds, err := s.Holds(step.When)
	return !holds, err
}

// Fill makes a call's arguments from their template.
func (s Scope) Fill(template json.RawMessage) (json.RawMessage, error) {
	if len(template) == 0 || string(template) == "null" {
		return json.RawMessage("{}"), nil
	}
	return jsonpath.ExpandJSON(template, s.object())
}

// Text fills in a prompt or a reply.
func (s Scope) Text(template string) (string, error) {
	return jsonpath.Expand(template, s.object(), nil)
}

func (s Scope) object() json.RawMessage {
	out := fmt.Appendf(nil, `{"arguments":%s,"steps":{`, orNull(s.Arguments))
	for i, id := range slices.Sorted(maps.Keys(s.Outputs)) {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(jsonpath.Append(out, id), ':'), orNull(s.Outputs[id])...)
	}
	return append(out, "}}"...)
}

func orNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return json.RawMessage("null")
	}
	return value
}
