package yamlfile

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

var (
	anyType         = reflect.TypeFor[any]()
	rawType         = reflect.TypeFor[json.RawMessage]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// encoder writes nodes as the JSON that a Go type decodes, and notes each that does not fit.
type encoder struct {
	out []byte
	Faults
}

func (e *encoder) value(n *node, t reflect.Type, path string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case n.kind == null:
		e.out = append(e.out, "null"...)
	case t == rawType || t.Kind() == reflect.Interface:
		e.untyped(n, path)
	case reflect.PointerTo(t).Implements(unmarshalerType):
		e.custom(n, t, path)
	default:
		e.typed(n, t, path)
	}
}

func (e *encoder) untyped(n *node, path string) {
	switch n.kind {
	case list, mapping:
		e.children(n, path, func(entry, string) reflect.Type { return anyType })
	case text:
		e.out = jsonpath.Append(e.out, n.text)
	default:
		e.out = append(e.out, n.literal...)
	}
}

// custom lets a type that decodes itself have its say here, where the field is known.
func (e *encoder) custom(n *node, t reflect.Type, path string) {
	start, failures := len(e.out), len(e.Faults)
	if n.kind == mapping && t.Kind() == reflect.Struct && len(fieldsOf(t)) > 0 || n.kind == list && t.Kind() == reflect.Slice {
		e.typed(n, t, path)
	} else {
		e.untyped(n, path)
	}
	if len(e.Faults) > failures {
		return
	}
	err := json.Unmarshal(e.out[start:], reflect.New(t).Interface())
	_, wrongKind := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongKind && (n.kind == boolean || n.kind == number):
		e.out = e.out[:start]
		e.custom(textNode(n.text), t, path)
	case wrongKind:
		e.Want(false, path, "cannot be %s", n.kind)
	case err != nil:
		e.Want(false, path, "%v", err)
	}
}

func (e *encoder) typed(n *node, t reflect.Type, path string) {
	switch k := t.Kind(); {
	case k == reflect.Struct && n.kind == mapping:
		e.structure(n, t, path)
	case k == reflect.Map && n.kind == mapping, k == reflect.Slice && n.kind == list:
		e.children(n, path, func(child entry, path string) reflect.Type {
			e.Want(n.kind != list || child.value.kind != null, path, "is empty")
			return t.Elem()
		})
	case k == reflect.Struct || k == reflect.Map:
		e.Want(false, path, "must be a set of `name: value` fields, not %s", n.kind)
	case k == reflect.Slice:
		e.Want(false, path, "must be a list such as [a, b], not %s", n.kind)
	case n.kind >= list:
		e.Want(false, path, "must be a single value, not %s; put quotes around text that holds \": \", { or [", n.kind)
	case k == reflect.String:
		e.out = jsonpath.Append(e.out, n.text) // as written: version 1.10 is not 1.1
	case k == reflect.Bool:
		e.boolean(n, path)
	default:
		e.number(n, t, path)
	}
}

func (e *encoder) structure(n *node, t reflect.Type, path string) {
	fields := fieldsOf(t)
	e.children(n, path, func(child entry, path string) reflect.Type {
		if fields[child.key] == nil && len(e.Faults) < maxFaults {
			nearest, _ := Nearest(child.key, slices.Sorted(maps.Keys(fields)))
			e.Want(false, path, "unknown field; did you mean %s?", nearest)
		}
		if child.value.kind == null {
			return nil
		}
		return fields[child.key]
	})
}

// children writes a list or mapping, without the entries for which typeOf returns nil.
func (e *encoder) children(n *node, path string, typeOf func(child entry, path string) reflect.Type) {
	brackets := "[]"
	if n.kind == mapping {
		brackets = "{}"
	}
	e.out = append(e.out, brackets[0])
	empty := len(e.out)
	for _, child := range n.entries {
		path := strings.TrimPrefix(path+"."+child.key, ".")
		t := typeOf(child, path)
		if t == nil {
			continue
		}
		if len(e.out) > empty {
			e.out = append(e.out, ',')
		}
		if n.kind == mapping {
			e.out = append(jsonpath.Append(e.out, child.key), ':')
		}
		e.value(child.value, t, path)
	}
	e.out = append(e.out, brackets[1])
}

func (e *encoder) boolean(n *node, path string) {
	switch strings.ToLower(n.text) {
	case "true", "yes", "on":
		e.out = append(e.out, "true"...)
	case "false", "no", "off":
		e.out = append(e.out, "false"...)
	default:
		e.Want(false, path, "must be true or false")
	}
}

func (e *encoder) number(n *node, t reflect.Type, path string) {
	literal, want := n.literal, "a number"
	if n.kind != number {
		literal = n.text // perhaps a number in quotes
	}
	if zero := reflect.Zero(t); !zero.CanFloat() {
		want = "a whole number"
		if f, err := strconv.ParseFloat(literal, 64); err == nil && strings.ContainsAny(literal, ".eE") {
			literal = strconv.FormatFloat(f, 'f', -1, 64) // 5e6 and 3.0 are whole
		}
	}
	if !jsonNumber.MatchString(literal) || json.Unmarshal([]byte(literal), reflect.New(t).Interface()) != nil {
		e.Want(false, path, "must be %s", want)
	}
	e.out = append(e.out, literal...)
}

// fieldsOf gives the type of each field that has a name in its json tag.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}
