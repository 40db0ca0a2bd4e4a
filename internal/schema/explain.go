package schema

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

// Error says how a value breaks a schema.
type Error struct {
	// Field is the path of the first field at fault; "" for the value as a whole.
	Field string
	text  string
}

func (e *Error) Error() string { return e.text }

const maxFaults = 5

type fault struct{ field, problem string }

func explain(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	found := faults(invalid)
	slices.SortStableFunc(found, func(a, b fault) int { return strings.Compare(a.field, b.field) })
	found = slices.Compact(found)
	var parts []string
	for _, f := range found[:min(len(found), maxFaults)] {
		parts = append(parts, f.String())
	}
	if more := len(found) - maxFaults; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return &Error{Field: found[0].field, text: strings.Join(strings.Fields(strings.Join(parts, "; ")), " ")}
}

func (f fault) String() string {
	if f.field == "" {
		return "the value " + f.problem
	}
	return fmt.Sprintf("%.200s %s", f.field, f.problem)
}

func faults(e *jsonschema.ValidationError) []fault {
	field := strings.Join(e.InstanceLocation, ".")
	each := func(names []string, problem string) (found []fault) {
		for _, name := range names {
			found = append(found, fault{strings.TrimPrefix(field+"."+name, "."), problem})
		}
		return found
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, "is required")
	case *kind.AdditionalProperties:
		return each(k.Properties, "is not a known field")
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf, *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) > 0 {
			return causes(e, field)
		}
	}
	return []fault{{field, problem(e.ErrorKind)}}
}

// causes gathers the faults below e. Those of a choice become one, joined by "or".
func causes(e *jsonschema.ValidationError, field string) (found []fault) {
	_, anyOf := e.ErrorKind.(*kind.AnyOf)
	_, oneOf := e.ErrorKind.(*kind.OneOf)
	if !anyOf && !oneOf {
		for _, cause := range e.Causes {
			found = append(found, faults(cause)...)
		}
		return found
	}
	var choices []string
	for _, cause := range e.Causes[:min(len(e.Causes), maxFaults)] {
		first := faults(cause)[0]
		if first.field == field {
			choices = append(choices, first.problem)
		} else {
			choices = append(choices, "needs a change: "+first.String())
		}
	}
	return []fault{{field, strings.Join(slices.Compact(choices), ", or ")}}
}

var english = message.NewPrinter(language.English)

// problem words each rule whose own message would quote the value, which may be sensitive.
func problem(broken jsonschema.ErrorKind) string {
	switch k := broken.(type) {
	case *kind.Type:
		return fmt.Sprintf("must be %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Enum:
		return fmt.Sprintf("must be one of %.500s", jsonpath.Append(nil, k.Want))
	case *kind.Const:
		return fmt.Sprintf("must be %.500s", jsonpath.Append(nil, k.Want))
	case *kind.Pattern:
		return "must match the pattern " + k.Want
	case *kind.Format:
		return "must be a valid " + k.Want
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be over " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be under " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.FalseSchema:
		return "is not allowed"
	}
	return "breaks a rule: " + broken.LocalizedString(english)
}

func decimal(n *big.Rat) string {
	digits, _ := n.FloatPrec()
	return n.FloatString(digits)
}
