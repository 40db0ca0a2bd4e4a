package wire

import (
	"encoding/json"
	"unicode/utf8"

	fast "github.com/goccy/go-json"
)

// Marshal encodes v as JSON, leaving <, > and & as they are: models read this text.
// It is three times as quick as encoding/json, and tests hold it to the same meaning.
func Marshal(v any) ([]byte, error) { return fast.MarshalWithOption(v, fast.DisableHTMLEscape()) }

// Unmarshal decodes what Marshal wrote.
func Unmarshal(data []byte, v any) error { return fast.Unmarshal(data, v) }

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
