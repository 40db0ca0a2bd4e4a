// Package schema checks values against JSON Schemas, and mends the slips that models make in
// arguments where nothing is lost by it.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	infer "github.com/google/jsonschema-go/jsonschema"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

// Schema is a compiled JSON Schema, safe for concurrent use.
type Schema struct{ root *jsonschema.Schema }

const location = "skillbus:///schema"

// Compile reads a schema; an empty one allows anything. A $ref may point only within the schema.
func Compile(raw json.RawMessage) (*Schema, error) {
	if len(raw) == 0 {
		return &Schema{root: &jsonschema.Schema{Bool: new(true)}}, nil
	}
	doc, _, err := decode(raw)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // knows no scheme, so opens no file or URL
	if err := compiler.AddResource(location, doc); err != nil {
		return nil, err
	}
	root, err := compiler.Compile(location)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("%q is outside the schema and is never loaded; put it under $defs", outside.URL)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{root: root}, nil
}

// Check says why a value breaks the schema, in one line that names fields and quotes no value.
// An empty value is null.
func (s *Schema) Check(value json.RawMessage) error {
	if len(value) == 0 {
		value = json.RawMessage("null")
	}
	if s.root.Bool != nil && *s.root.Bool && json.Valid(value) {
		return nil
	}
	doc, _, err := decode(value)
	if err != nil {
		return err
	}
	return explain(s.root.Validate(doc))
}

// Conform gives arguments the schema's defaults, its spelling of names and, where nothing is lost,
// its types, and then checks them. Empty or null arguments are {}. If nothing changed it returns args.
func (s *Schema) Conform(args json.RawMessage) (json.RawMessage, error) {
	if text := bytes.TrimSpace(args); len(text) == 0 || string(text) == "null" {
		args = json.RawMessage("{}")
	}
	doc, repeats, err := decode(args)
	if err != nil {
		return nil, err
	}
	doc, changed := conform(s.root, doc, trail{})
	if err := s.root.Validate(doc); err != nil {
		return nil, explain(err)
	}
	// Parsers differ on which of a repeated name counts, so only the checked one is passed on.
	if changed || repeats {
		return jsonpath.Append(nil, doc), nil
	}
	return args, nil
}

// compiled holds the schemas that Conform used last, by their text. New fails only for a size under 1.
var compiled, _ = lru.New[string, *Schema](512)

// Conform is [Schema.Conform] for a caller that has only the schema's text.
func Conform(text, args json.RawMessage) (json.RawMessage, error) {
	s, ok := compiled.Get(string(text))
	if !ok {
		var err error
		if s, err = Compile(text); err != nil {
			return nil, err
		}
		compiled.Add(string(text), s)
	}
	return s.Conform(args)
}

// asEncoded corrects the schemas of types that encoding/json does not write by their kind.
var asEncoded = map[reflect.Type]*infer.Schema{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[json.Number]():     {Type: "number"},
	reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}, ContentEncoding: "base64"},
}

// For derives the schema of a Go type.
func For(t reflect.Type) (json.RawMessage, error) {
	derived, err := infer.ForType(t, &infer.ForOptions{TypeSchemas: asEncoded})
	if err != nil {
		return nil, err
	}
	allowNilMaps(derived)
	return json.Marshal(derived)
}

// allowNilMaps lets the maps within a value be null, which is how a nil one is encoded.
func allowNilMaps(s *infer.Schema) {
	children := []*infer.Schema{s.Items, s.AdditionalProperties}
	for _, property := range s.Properties {
		children = append(children, property)
	}
	for _, child := range children {
		if child == nil {
			continue
		}
		if child.Type == "object" && child.AdditionalProperties != nil && child.AdditionalProperties.Not == nil {
			child.Type, child.Types = "", []string{"null", "object"}
		}
		allowNilMaps(child)
	}
}
