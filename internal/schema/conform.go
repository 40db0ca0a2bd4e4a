package schema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// trail holds the schemas already at work on a value, to cut cycles of references.
type trail struct {
	schemas   []*jsonschema.Schema
	inDefault bool
}

// below is the trail for a value's children. A given value ends by itself, but a default in a
// recursive schema could grow for ever.
func (t trail) below() trail {
	if t.inDefault {
		return t
	}
	return trail{}
}

// conform returns v made to fit s as far as it can be; v itself is never modified.
func conform(s *jsonschema.Schema, v any, applied trail) (_ any, changed bool) {
	if s == nil || slices.Contains(applied.schemas, s) {
		return v, false
	}
	applied.schemas = append(slices.Clip(applied.schemas), s)
	keep := func(next any, differs bool) { v, changed = next, changed || differs }
	if s.Types != nil {
		keep(convert(v, s.Types.ToStrings()))
	}
	switch value := v.(type) {
	case map[string]any:
		keep(conformObject(s, value, applied))
	case []any:
		keep(conformArray(s, value, applied))
	}
	keep(conform(s.Ref, v, applied))
	for _, part := range s.AllOf {
		keep(conform(part, v, applied))
	}
	keep(conformToOne(s.AnyOf, v, applied))
	keep(conformToOne(s.OneOf, v, applied))
	return v, changed
}

// conformToOne prefers a choice that v already fits, so that a valid value keeps its type.
func conformToOne(choices []*jsonschema.Schema, v any, applied trail) (any, bool) {
	for _, choice := range choices {
		if choice.Validate(v) == nil {
			return conform(choice, v, applied)
		}
	}
	for _, choice := range choices {
		if next, changed := conform(choice, v, applied); changed && choice.Validate(next) == nil {
			return next, true
		}
	}
	return v, false
}

func conformObject(s *jsonschema.Schema, given map[string]any, applied trail) (any, bool) {
	fields, changed := given, false
	edit := func() map[string]any {
		if !changed {
			fields, changed = maps.Clone(given), true
		}
		return fields
	}
	for name, value := range given {
		if right := spelling(s, name, given); right != name {
			delete(edit(), name)
			fields[right], name = value, right
		}
		property, named := s.Properties[name]
		if !named {
			property, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		if value == nil && named && !slices.Contains(s.Required, name) && property.Validate(nil) != nil {
			delete(edit(), name) // models write null for an argument that they leave out
		} else if next, differs := conform(property, value, applied.below()); differs {
			edit()[name] = next
		}
	}
	for name, property := range s.Properties {
		if _, present := fields[name]; !present {
			if value, ok := defaultOf(property, applied); ok {
				edit()[name] = value
			}
		}
	}
	return fields, changed
}

// spelling returns the property that differs from name only in letter case, or else name.
// Where two properties or two given names could be meant, it does not guess.
func spelling(s *jsonschema.Schema, name string, given map[string]any) string {
	if _, known := s.Properties[name]; known {
		return name
	}
	if right, ok := onlyMatch(s.Properties, name); ok {
		if _, ok := onlyMatch(given, name); ok {
			return right
		}
	}
	return name
}

func onlyMatch[V any](fields map[string]V, name string) (match string, ok bool) {
	for candidate := range fields {
		if strings.EqualFold(candidate, name) {
			if ok {
				return "", false
			}
			match, ok = candidate, true
		}
	}
	return match, ok
}

// defaultOf skips a default that breaks its own schema, such as the common null for a string.
func defaultOf(s *jsonschema.Schema, applied trail) (any, bool) {
	value := s.Default
	if value == nil && s.Ref != nil {
		value = s.Ref.Default
	}
	if value == nil || slices.Contains(applied.schemas, s) {
		return nil, false
	}
	applied.inDefault = true
	next, _ := conform(s, *value, applied)
	return next, s.Validate(next) == nil
}

func conformArray(s *jsonschema.Schema, given []any, applied trail) (any, bool) {
	elements, changed := given, false
	for i, element := range given {
		if next, differs := conform(itemSchema(s, i), element, applied.below()); differs {
			if !changed {
				elements, changed = slices.Clone(given), true
			}
			elements[i] = next
		}
	}
	return elements, changed
}

func itemSchema(s *jsonschema.Schema, i int) *jsonschema.Schema {
	prefix, rest := s.PrefixItems, s.Items2020
	switch items := s.Items.(type) { // drafts before 2020
	case *jsonschema.Schema:
		rest = items
	case []*jsonschema.Schema:
		prefix = items
	}
	if i < len(prefix) {
		return prefix[i]
	}
	return rest
}

// convert turns v into one of the types, unless it has one already or something would be lost.
func convert(v any, types []string) (any, bool) {
	wants := func(name string) bool { return slices.Contains(types, name) }
	switch value := v.(type) {
	case string:
		if !wants("string") {
			return fromText(value, wants)
		}
	case bool:
		if !wants("boolean") && wants("string") {
			return strconv.FormatBool(value), true
		}
	case json.Number:
		if wants("number") {
			break
		}
		if wants("integer") {
			if whole, ok := integer(value); ok {
				return whole, whole != value
			}
		}
		if wants("string") {
			return string(value), true
		}
	}
	return v, false
}

// fromText reads a value that was sent as a string. "007" is not JSON, and so stays as it is.
func fromText(text string, wants func(string) bool) (any, bool) {
	if word := strings.ToLower(text); wants("boolean") && (word == "true" || word == "false") {
		return word == "true", true
	}
	v, _, err := decode([]byte(text))
	if err != nil {
		return text, false
	}
	fits := false
	switch value := v.(type) {
	case nil:
		fits = wants("null")
	case map[string]any:
		fits = wants("object")
	case []any:
		fits = wants("array")
	case json.Number:
		if fits = wants("number"); !fits && wants("integer") {
			v, fits = integer(value)
		}
	}
	if !fits {
		return text, false
	}
	return v, true
}

// integer writes 5.0 and 5e0 as 5, the only form that a typed skill can decode.
func integer(n json.Number) (json.Number, bool) {
	if !strings.ContainsAny(string(n), ".eE") {
		return n, true
	}
	exact, ok := new(big.Rat).SetString(string(n))
	if !ok || !exact.IsInt() {
		return n, false
	}
	return json.Number(exact.Num().String()), true
}
