package jsonl

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(text string) (got string) {
	for line, err := range Lines("f", strings.NewReader(text)) {
		var row struct{ A string }
		if err == nil {
			err = line.Decode(&row)
		}
		if err != nil {
			return got + err.Error()
		}
		got += fmt.Sprintf("%d=%s ", line.Number, row.A)
	}
	return got
}

func TestForms(t *testing.T) {
	const clean = "{\"a\":\"é\"}\n{\"a\":\"退\"}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for text, want := range map[string]string{
		clean:                                    "1=é 2=退 ",
		utf16:                                    "1=é 2=退 ",
		"\ufeff" + clean + "\ufeff" + clean:      "1=é 2=退 3=é 4=退 ",
		"\r\n {\"A\":\"x\"} \r\n\t\r\n{}":        "2=x 4= ",
		"{}\n{\"a\":\"\xe9\"}":                   "1= f:2: the file is not UTF-8",
		utf16[2:]:                                "f:1: the file is not UTF-8",
		"[{}]":                                   "f:1: each line must be one whole JSON object",
		"{\n\"a\":\"x\"}":                        "f:1: each line must be one whole JSON object",
		`{"a":1}`:                                "f:1: A cannot be a JSON number",
		"\n" + strings.Repeat("x", MaxLineBytes): "f:2: the line is over 1024 KB",
	} {
		if got := read(text); !strings.HasPrefix(got, want) {
			t.Errorf("%.40q gives %q; want %q", text, got, want)
		}
	}
}
