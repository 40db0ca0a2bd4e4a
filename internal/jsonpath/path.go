// Package jsonpath reads, masks and removes the fields of a JSON document by path, and fills
// {root.path} templates from one.
//
// A path is names joined by dots: card.number. At an array, a number picks one element
// (items.0.sku, or items[0].sku) and a name applies to every element (items.sku).
package jsonpath

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth bounds how far a path is followed through nested arrays.
const maxDepth = 64

var brackets = strings.NewReplacer("[]", "", "[*]", "", "[", ".", "]", "")

// Split returns the names in a path.
func Split(path string) []string {
	if strings.Contains(path, "[") {
		path = strings.TrimPrefix(brackets.Replace(path), ".")
	}
	return strings.Split(strings.TrimPrefix(path, "$."), ".")
}

// Index reads a name in a path as a position in an array.
func Index(name string) (int, bool) {
	i, err := strconv.ParseUint(name, 10, 31)
	return int(i), err == nil
}

// Get returns the value at path. A name that passes through an array gives an array.
func Get(doc json.RawMessage, path string) (json.RawMessage, bool) {
	value := get(gjson.ParseBytes(doc), Split(path), 0)
	if value == "" {
		return nil, false
	}
	return json.RawMessage(value), true
}

// get returns the JSON text at path, or "".
func get(value gjson.Result, path []string, depth int) string {
	switch {
	case len(path) == 0:
		return value.Raw
	case depth > maxDepth:
		return ""
	case value.IsObject():
		var found gjson.Result
		for key, field := range value.ForEach {
			if key.Str == path[0] {
				found = field // the last of a repeated name counts, as in encoding/json
			}
		}
		return get(found, path[1:], depth+1)
	case value.IsArray():
		return getInArray(value.Array(), path, depth+1)
	}
	return ""
}

func getInArray(elements []gjson.Result, path []string, depth int) string {
	if i, ok := Index(path[0]); ok {
		if i >= len(elements) {
			return ""
		}
		return get(elements[i], path[1:], depth)
	}
	var found []string
	for _, element := range elements {
		if value := get(element, path, depth); value != "" {
			found = append(found, value)
		}
	}
	if len(found) == 0 && len(elements) > 0 {
		return ""
	}
	return "[" + strings.Join(found, ",") + "]"
}

// rebuild appends an object or array to out. Each child is appended by write, which returns nil
// to leave it out. An element's key is its index.
func rebuild(out []byte, value gjson.Result, write func(out []byte, key, child gjson.Result) []byte) []byte {
	open, end := byte('['), byte(']')
	if value.IsObject() {
		open, end = '{', '}'
	}
	out = append(out, open)
	empty := len(out)
	for key, child := range value.ForEach {
		next := out
		if len(out) > empty {
			next = append(next, ',')
		}
		if open == '{' {
			next = append(append(next, key.Raw...), ':')
		}
		if next = write(next, key, child); next != nil {
			out = next
		}
	}
	return append(out, end)
}
