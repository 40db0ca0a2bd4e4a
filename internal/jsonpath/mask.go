package jsonpath

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// Masked is the JSON value that stands in for a masked one.
const Masked = `"***"`

// Mask replaces the value at each path with [Masked]. Names match whatever their letter case, and
// * matches any name. What might hide a match, such as broken JSON or an object written as a
// string, is masked whole.
func Mask(doc json.RawMessage, paths []string) json.RawMessage {
	if len(paths) == 0 || len(doc) == 0 {
		return doc
	}
	if !json.Valid(doc) {
		return json.RawMessage(Masked)
	}
	return replace(nil, gjson.ParseBytes(doc), splitAll(paths), true, 0)
}

// Remove drops the value at each path. Paths match as in [Mask].
func Remove(doc json.RawMessage, paths []string) json.RawMessage {
	if len(paths) == 0 || !json.Valid(doc) {
		return doc
	}
	return replace(nil, gjson.ParseBytes(doc), splitAll(paths), false, 0)
}

func splitAll(paths []string) [][]string {
	split := make([][]string, len(paths))
	for i, path := range paths {
		split[i] = Split(path)
	}
	return split
}

// replace appends value to out, with what the paths name masked or removed.
func replace(out []byte, value gjson.Result, paths [][]string, mask bool, depth int) []byte {
	switch {
	case len(paths) == 0:
		return append(out, value.Raw...)
	case mask && (depth > maxDepth || holdsObject(value.Str)):
		return append(out, Masked...)
	case value.Type != gjson.JSON || depth > maxDepth:
		return append(out, value.Raw...)
	}
	return rebuild(out, value, func(out []byte, key, child gjson.Result) []byte {
		below, named := follow(paths, key)
		switch {
		case !named:
			return replace(out, child, below, mask, depth+1)
		case mask:
			return append(out, Masked...)
		}
		return nil
	})
}

func holdsObject(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, "[ \t\r\n"), `{`) && json.Valid([]byte(text))
}

// follow returns what is left of each path below key, and whether one ends at it.
func follow(paths [][]string, key gjson.Result) (below [][]string, named bool) {
	for _, path := range paths {
		rest, ok := step(path, key)
		if ok && len(rest) == 0 {
			return nil, true
		}
		if ok {
			below = append(below, rest)
		}
	}
	return below, false
}

func step(path []string, key gjson.Result) (rest []string, ok bool) {
	if path[0] == "*" {
		return path[1:], true
	}
	if key.Type == gjson.Number {
		if i, ok := Index(path[0]); ok {
			return path[1:], i == int(key.Num)
		}
		return path, true
	}
	names := strings.Count(key.Str, ".") + 1 // a flattened key, "card.number", spans several names
	if names > len(path) {
		return nil, false
	}
	return path[names:], strings.EqualFold(key.Str, strings.Join(path[:names], "."))
}
