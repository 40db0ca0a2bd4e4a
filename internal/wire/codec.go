package wire

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Marshal encodes v as JSON, leaving <, > and & as they are: models read this text.
func Marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

// Unmarshal decodes what Marshal wrote.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

// JSON is Marshal for values that always encode, such as strings and maps of valid JSON.
func JSON(v any) json.RawMessage {
	data, _ := Marshal(v)
	return data
}

// Prefix returns at most n bytes from the start of text, without splitting a character.
func Prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}
