package jsonpath

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// MaxExpanded is the most bytes that a filled-in template may have.
const MaxExpanded = 16 << 20

// ErrMissing is matched by the error for a placeholder that has no value.
var ErrMissing = errors.New("has no value")

var errTooLong = fmt.Errorf("the filled-in template is over %d MB", MaxExpanded>>20)

// placeholder captures the path and its root.
var placeholder = regexp.MustCompile(`\{ *(([a-z]+)(?:[.\[][^{}\s"]*)?) *\}`)

// Placeholders lists the paths in a template that start with one of the roots.
func Placeholders(template string, roots ...string) []string {
	var paths []string
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		if slices.Contains(roots, match[2]) {
			paths = append(paths, match[1])
		}
	}
	return paths
}

// Strings lists the string values in a JSON document, which are the templates in it.
func Strings(doc json.RawMessage) []string {
	return appendStrings(nil, gjson.ParseBytes(doc), 0)
}

func appendStrings(found []string, value gjson.Result, depth int) []string {
	if value.Type == gjson.String {
		return append(found, value.Str)
	}
	if value.Type == gjson.JSON && depth <= maxDepth {
		for _, child := range value.ForEach {
			found = appendStrings(found, child, depth+1)
		}
	}
	return found
}

// Expand fills each {root.path} whose root is a field of the scope object, and leaves other braces
// alone. A string is filled in as its text and anything else as JSON, through escape unless that
// is nil. Filled-in text is never expanded again. An absent or null value is an [ErrMissing].
func Expand(template string, scope json.RawMessage, escape func(string) string) (string, error) {
	if !strings.Contains(template, "{") {
		return template, nil
	}
	return expand(template, gjson.ParseBytes(scope).Map(), escape)
}

func expand(template string, roots map[string]gjson.Result, escape func(string) string) (string, error) {
	var out strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		path := template[at[2]:at[3]]
		root, ok := roots[template[at[4]:at[5]]]
		if !ok {
			continue
		}
		text := get(root, Split(path)[1:], 0)
		if text == "" || text == "null" {
			return "", missing(path)
		}
		if text[0] == '"' {
			text = gjson.Parse(text).Str
		}
		if escape != nil {
			text = escape(text)
		}
		out.WriteString(template[done:at[0]])
		out.WriteString(text)
		if done = at[1]; out.Len() > MaxExpanded {
			return "", errTooLong
		}
	}
	return out.String() + template[done:], nil
}

func missing(path string) error { return fmt.Errorf("{%s} %w", path, ErrMissing) }

// Sole returns the path of a template that is exactly one placeholder.
func Sole(template string) (path string, ok bool) {
	match := placeholder.FindStringSubmatch(template)
	if match == nil || match[0] != template {
		return "", false
	}
	return match[1], true
}

// ExpandJSON expands each string value in a JSON template. One that is exactly a placeholder
// becomes the value itself, with its type; if that is absent, its key is left out.
func ExpandJSON(template, scope json.RawMessage) (json.RawMessage, error) {
	if len(template) == 0 {
		return nil, nil
	}
	if !json.Valid(template) {
		return nil, errors.New("the template is not valid JSON")
	}
	f := filler{roots: gjson.ParseBytes(scope).Map()}
	out := f.fill(nil, gjson.ParseBytes(template), false, 0)
	if f.err != nil {
		return nil, f.err
	}
	return out, nil
}

type filler struct {
	roots map[string]gjson.Result
	err   error
}

// fill appends value to out. It returns nil after an error, or to leave out an optional value.
func (f *filler) fill(out []byte, value gjson.Result, optional bool, depth int) []byte {
	switch {
	case f.err != nil:
	case len(out) > MaxExpanded:
		f.err = errTooLong
	case depth > maxDepth:
		f.err = fmt.Errorf("the template is nested over %d levels deep", maxDepth)
	case value.Type == gjson.JSON:
		return rebuild(out, value, func(out []byte, _, child gjson.Result) []byte {
			return f.fill(out, child, value.IsObject(), depth+1)
		})
	case strings.Contains(value.Str, "{"):
		return f.fillString(out, value.Str, optional)
	default:
		return append(out, value.Raw...)
	}
	return nil
}

func (f *filler) fillString(out []byte, template string, optional bool) []byte {
	if path, ok := Sole(template); ok {
		names := Split(path)
		if root, ok := f.roots[names[0]]; ok {
			if value := get(root, names[1:], 0); value != "" {
				return append(out, value...)
			}
			if !optional {
				f.err = missing(path)
			}
			return nil
		}
	}
	var text string
	if text, f.err = expand(template, f.roots, nil); f.err != nil {
		return nil
	}
	return Append(out, text)
}

// Append appends a decoded JSON value to out as JSON. Unlike json.Marshal, it keeps <, > and &
// readable for the people and models who see the result.
func Append(out []byte, value any) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what was decoded from JSON always encodes
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}
