package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Limits on a request or control message.
const (
	MaxBytes   = 512 << 10
	MaxDepth   = 64
	MaxIDBytes = 256
	MaxHistory = 1000
)

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// CheckName says why name cannot be an app or a session, as kind calls it.
func CheckName(kind, name string) error {
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, notInName) {
		return fmt.Errorf("%s name %.40q must be 1 to 128 of A-Z, a-z, 0-9, _ and -", kind, name)
	}
	return nil
}

var byteOrderMark = []byte("\ufeff")

func clean(body []byte) ([]byte, error) {
	if len(body) > MaxBytes {
		return nil, fmt.Errorf("the body is %d bytes; the limit is %d", len(body), MaxBytes)
	}
	if !utf8.Valid(body) {
		return nil, errors.New("the body is not UTF-8 text")
	}
	return bytes.TrimPrefix(body, byteOrderMark), nil
}

func decode(text []byte, into any) error {
	if TooDeep(text) {
		return fmt.Errorf("the JSON is nested over %d levels deep", MaxDepth)
	}
	err := json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("broken JSON: %w", err)
	}
	return nil
}

// TooDeep reports whether JSON text, valid or not, nests over MaxDepth levels.
func TooDeep(text []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= MaxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > MaxDepth
}

// leadingID finds the id among the fields that come before whatever breaks the body.
func leadingID(body []byte) (id string) {
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return ""
	}
	for {
		key, err := dec.Token()
		if key == "id" {
			_ = dec.Decode(&id) // an id that is no string stays empty
			return id
		}
		if err != nil || dec.Decode(new(json.RawMessage)) != nil {
			return ""
		}
	}
}

func isObject(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }

func objectOrAbsent(value json.RawMessage) bool { return orAbsent(value) == nil || isObject(value) }

func orAbsent(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	return value
}
