package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

// shape is what a part of a JSON Schema declares about a value. The zero shape declares nothing.
type shape struct{ root, part gjson.Result }

func shapeOf(schema json.RawMessage) shape {
	root := gjson.ParseBytes(schema)
	return shape{root, root}
}

// keyword looks in the part, then through its $ref or the one choice that is not null.
func (s shape) keyword(name string) gjson.Result {
	part := s.part
	for range 8 { // references may form a cycle
		keywords := part.Map()
		if value, ok := keywords[name]; ok {
			return value
		}
		choices := slices.Concat(keywords["allOf"].Array(), keywords["anyOf"].Array(), keywords["oneOf"].Array())
		choices = slices.DeleteFunc(choices, func(choice gjson.Result) bool { return choice.Get("type").Str == "null" })
		if pointer, ok := strings.CutPrefix(keywords["$ref"].Str, "#"); ok {
			part = s.root
			for _, name := range strings.Split(pointer, "/")[1:] {
				part = part.Map()[name]
			}
		} else if len(choices) == 1 {
			part = choices[0]
		} else {
			break
		}
	}
	return gjson.Result{}
}

func (s shape) items() shape { return shape{s.root, s.keyword("items")} }

func (s shape) properties() map[string]shape {
	properties := map[string]shape{}
	for name, part := range s.keyword("properties").Map() {
		properties[name] = shape{s.root, part}
	}
	return properties
}

func (s shape) has(name string) bool {
	_, ok := s.properties()[name]
	return ok
}

// at follows a path. It fails only where the schema lists an object's fields without the one named.
func (s shape) at(path []string) (_ shape, ok bool) {
	for _, name := range path {
		if items := s.items(); items.part.Exists() {
			s = items
			if _, isIndex := jsonpath.Index(name); isIndex {
				continue
			}
		}
		properties := s.properties()
		if _, declared := properties[name]; !declared {
			more := s.keyword("additionalProperties")
			return shape{}, len(properties) == 0 || more.IsObject() || more.Bool() || s.keyword("patternProperties").Exists()
		}
		s = properties[name]
	}
	return s, true
}

// withObjectType adds the `type: object` that model providers insist on, where it is plainly meant.
func withObjectType(schema json.RawMessage) json.RawMessage {
	root := gjson.ParseBytes(schema)
	keywords := root.Map()
	if root.Type == gjson.True || root.IsObject() && len(keywords) == 0 {
		return json.RawMessage(`{"type":"object"}`)
	}
	if !keywords["type"].Exists() && (keywords["properties"].Exists() || keywords["required"].Exists() || keywords["$ref"].Exists()) {
		return json.RawMessage(`{"type":"object",` + root.Raw[1:])
	}
	return schema
}
