package session

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func (d *decision) openDependencies(c *Call, m *skill.Manifest) {
	for _, name := range m.Dependencies {
		d.open(Opened{Skill: name, Arguments: d.argumentsFor(name, c.Arguments), Parent: c.ID, Role: Dependency})
	}
}

// argumentsFor keeps those arguments that the named skill has a parameter for, or all if it declares none.
func (d *decision) argumentsFor(name string, arguments json.RawMessage) json.RawMessage {
	var input struct{ Properties map[string]json.RawMessage }
	var given map[string]json.RawMessage
	m, _ := d.env.Route(name, false)
	if m == nil || json.Unmarshal(m.InputSchema, &input) != nil || input.Properties == nil || json.Unmarshal(arguments, &given) != nil {
		return arguments
	}
	maps.DeleteFunc(given, func(name string, _ json.RawMessage) bool { return input.Properties[name] == nil })
	return wire.JSON(given)
}

// gather makes a call ready once its dependencies are done, with the fields that it injects.
func (d *decision) gather(c *Call) bool {
	children, settled := d.settled(c)
	if !settled {
		return false
	}
	if c.Stopping {
		return d.close(c, cancelled)
	}
	injects := d.manifest(c).Injects
	injected := map[string]map[string]json.RawMessage{}
	for _, child := range children {
		if child.Outcome.Status != skill.StatusOK {
			return d.close(c, failedPart("dependency "+child.Skill, child.Outcome))
		}
		for _, path := range injects {
			field, ours := strings.CutPrefix(path, child.Skill+".")
			if ours && child.Outcome.Object != "" {
				return d.close(c, tooLargeToPass(child.Skill))
			}
			if value, found := jsonpath.Get(child.Outcome.Data, field); ours && found {
				if injected[child.Skill] == nil {
					injected[child.Skill] = map[string]json.RawMessage{}
				}
				injected[child.Skill][field] = value
			}
		}
	}
	d.change(c, Change{Phase: Ready, Injected: wire.JSON(injected)})
	return true
}

// failedPart is a parent's outcome when a child that it needs has failed.
func failedPart(part string, o *wire.Outcome) wire.Outcome {
	failure := wire.Failure(o.Code, "%s failed: %s", part, o.Message)
	failure.Suggestion = o.Suggestion
	return failure
}

func tooLargeToPass(name string) wire.Outcome {
	return wire.Failure(skill.OutputInvalid, "the output of %s is over %d KB, too large to pass to another skill", name, wire.MaxInlineData>>10)
}
