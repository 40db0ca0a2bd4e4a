package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const maxFaults = 20

// Faults gathers what is wrong with a file's fields, so that a person sees it all at once.
type Faults []error

// Want notes a fault at field unless ok.
func (f *Faults) Want(ok bool, field, format string, args ...any) {
	if !ok && len(*f) < maxFaults {
		*f = append(*f, &Error{Field: field, Problem: fmt.Sprintf(format, args...)})
	}
}

// Err joins the faults, for [File.Locate] to place.
func (f *Faults) Err() error { return errors.Join(*f...) }

// NotZero refuses a written 0 that would be taken for an absent field, and so mean something else.
func (f *Faults) NotZero(file *File, fields ...string) {
	for _, field := range fields {
		n, err := strconv.ParseFloat(file.Lookup(field), 64)
		f.Want(err != nil || n != 0, field, "must be over 0, or left out")
	}
}

var commonKeywords = strings.Fields(`type properties required description default examples example enum const items title format
	pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
	minProperties maxProperties additionalProperties allOf anyOf oneOf x-unit x-currency x-timezone`)

// Keywords refuses a misspelt keyword in a JSON Schema, which would ignore it and the rule with it.
func (f *Faults) Keywords(field string, schema json.RawMessage) {
	keywords := gjson.ParseBytes(schema).Map()
	for _, name := range slices.Sorted(maps.Keys(keywords)) {
		field, value := field+"."+name, keywords[name]
		switch name {
		case "items", "additionalProperties":
			f.Keywords(field, []byte(value.Raw))
		case "properties", "$defs", "definitions", "allOf", "anyOf", "oneOf":
			for key, part := range value.ForEach {
				f.Keywords(field+"."+key.String(), []byte(part.Raw))
			}
		case "default", "const":
		default:
			f.Want(value.Type != gjson.Null, field, "has no value; within { }, put quotes around text that holds a comma")
			nearest, edits := Nearest(name, commonKeywords)
			f.Want(name == nearest || edits > min(2, len(name)/3), field, "unknown keyword; did you mean %s?", nearest)
		}
	}
}
