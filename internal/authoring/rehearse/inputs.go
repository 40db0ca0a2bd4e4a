package rehearse

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/wire"
)

const (
	maxChoices = 10   // of an enum
	longText   = 2000 // characters, where the schema sets no limit
	longList   = 100
	maxDepth   = 4
)

// sample returns ordinary arguments: those of the first case that succeeds, or else made from the schema.
func (m *member) sample() json.RawMessage {
	for _, c := range m.Tests {
		if arguments, err := m.input.Conform(c.Arguments); err == nil && c.ErrorCode == "" {
			return arguments
		}
	}
	return ordinary(gjson.ParseBytes(m.InputSchema), "object", maxDepth)
}

// ordinary makes a value that is likely to fit a schema.
func ordinary(s gjson.Result, kind string, depth int) json.RawMessage {
	for _, path := range []string{"examples.0", "default", "const", "enum.0", "minimum"} {
		if value := s.Get(path); value.Exists() {
			return json.RawMessage(value.Raw)
		}
	}
	if named := s.Get("type").Array(); len(named) > 0 {
		kind = named[0].Str
	}
	switch kind {
	case "object":
		object := map[string]json.RawMessage{}
		for _, name := range s.Get("required").Array() {
			if depth > 0 {
				object[name.Str] = ordinary(s.Get("properties").Map()[name.Str], "string", depth-1)
			}
		}
		return wire.JSON(object)
	case "array":
		return list(s, max(s.Get("minItems").Int(), 1), depth)
	case "integer", "number":
		return json.RawMessage("1")
	case "boolean":
		return json.RawMessage("true")
	}
	return text(max(s.Get("minLength").Int(), 1))
}

func list(s gjson.Result, n int64, depth int) json.RawMessage {
	if depth <= 0 {
		return json.RawMessage("[]")
	}
	item := ordinary(s.Get("items"), "string", depth-1)
	return wire.JSON(slices.Repeat([]json.RawMessage{item}, min(int(n), longList, wire.MaxInlineData/len(item))))
}

func text(length int64) json.RawMessage {
	return wire.JSON(strings.Repeat("a", int(min(length, wire.MaxInlineData/2))))
}

// edge is a value at the limit of what a schema may allow. A nil value leaves its field out.
type edge struct {
	name  string
	value json.RawMessage
}

func edges(s gjson.Result, depth int) []edge {
	found := []edge{{"left out", nil}, {"null", json.RawMessage("null")}}
	add := func(values ...string) {
		for _, value := range slices.DeleteFunc(values, func(v string) bool { return v == "" }) {
			found = append(found, edge{value, json.RawMessage(value)})
		}
	}
	limit := func(keyword string, otherwise int64) int64 {
		if value := s.Get(keyword); value.Exists() {
			return value.Int()
		}
		return otherwise
	}
	choices := s.Get("enum").Array()
	for _, choice := range choices[:min(len(choices), maxChoices)] {
		add(choice.Raw)
	}
	for _, kind := range s.Get("type").Array() {
		switch kind.Str {
		case "integer", "number":
			add(s.Get("minimum").Raw, s.Get("maximum").Raw, "0", "-1", "0.5", "2147483648")
		case "boolean":
			add("true", "false")
		case "string":
			add(`" "`, `"é 退 😀 ' \" \\ <b> \n"`)
			found = append(found, edge{"shortest", text(limit("minLength", 0))}, edge{"long", text(limit("maxLength", longText))})
		case "array":
			found = append(found, edge{"shortest", list(s, limit("minItems", 0), depth)}, edge{"long", list(s, limit("maxItems", longList), depth)})
		case "object":
			found = append(found, vary(s, ordinary(s, "object", depth), depth-1)...)
		}
	}
	return found
}

// vary changes one field of an object at a time.
func vary(s gjson.Result, base json.RawMessage, depth int) (found []edge) {
	var fields map[string]json.RawMessage
	if depth <= 0 || json.Unmarshal(base, &fields) != nil || fields == nil {
		return nil
	}
	for name, property := range s.Get("properties").ForEach {
		for _, e := range edges(property, depth) {
			changed := maps.Clone(fields)
			if changed[name.Str] = e.value; e.value == nil {
				delete(changed, name.Str)
			}
			found = append(found, edge{fmt.Sprintf("%s: %s", name.Str, e.name), wire.JSON(changed)})
		}
	}
	return found
}

// boundaries returns arguments that the schema allows, but only just. Those that it refuses never reach a skill.
func (m *member) boundaries() []edge {
	seen := map[string]bool{}
	all := append([]edge{{"ordinary arguments", m.sample()}}, vary(gjson.ParseBytes(m.InputSchema), m.sample(), maxDepth)...)
	return slices.DeleteFunc(all, func(e edge) bool {
		repeated := seen[string(e.value)]
		seen[string(e.value)] = true
		return repeated || m.input.Check(e.value) != nil
	})
}
