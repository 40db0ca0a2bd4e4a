package yamlfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillbus/skillbus/skill"
)

type document struct {
	Name    string          `json:"name,omitempty"`
	Count   int             `json:"count,omitempty"`
	On      bool            `json:"on,omitempty"`
	Tags    []string        `json:"tags,omitempty"`
	Raw     json.RawMessage `json:"raw,omitempty"`
	Effects skill.Effects   `json:"effects,omitempty"`
	Next    *document       `json:"next,omitempty"`
}

func read(text string) (string, error) {
	f, err := Parse("f.yaml", []byte(text))
	if err != nil {
		return "", err
	}
	var d document
	if err := f.Decode(&d); err != nil {
		return "", err
	}
	out, err := json.Marshal(d)
	return string(out), err
}

func TestDecode(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("name: 订单\r\n")
	for text, want := range map[string]string{
		"# nothing\n":                                   `{}`,
		utf16:                                           `{"name":"订单"}`,
		"\ufeffname: |\r\n  a\r\n  b\r\n":               `{"name":"a\nb\n"}`,
		"%YAML 1.2\n---\nname: a\n...\n":                `{"name":"a"}`,
		"---\n# note\n\nname: a # note\n---\n":          `{"name":"a"}`,
		"name: 1.10\ncount: '3'\non: Yes\ntags:":        `{"name":"1.10","count":3,"on":true}`,
		"name: |\n  a\tb\ntags:\t['c\td',\t\"e\"]\t# f": `{"name":"a\tb\n","tags":["c\td","e"]}`,
		"effects: write":                                `{"effects":["write"]}`,
		"{\n\t\"name\": \"\\ud83d\\ude00\\/\",\n\t\"tags\":[\"a\"]\n}": `{"name":"😀/","tags":["a"]}`,
		"raw: {z: 123456789012345678901234567890, a: 0.10, e: 1e3}":    `{"raw":{"z":123456789012345678901234567890,"a":0.10,"e":1e3}}`,
		"raw: [01234, no, '1', !!str 2, 1_000, ~, 2026-01-02, True]":   `{"raw":["01234","no","1","2",1000,null,"2026-01-02",true]}`,
		"raw:\n  a: &a {x: 1, y: 2}\n  b:\n    <<: *a\n    y: 3":       `{"raw":{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}}`,
		"raw: {id: {arguments.id}, other: {a.b: null}}":                `{"raw":{"id":"{arguments.id}","other":{"a.b":null}}}`,
		"name: {steps.a.text}\ncount: 1":                               `{"name":"{steps.a.text}","count":1}`,
	} {
		if got, err := read(text); got != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"\r\n\r\nnext:\r\n  Name: a":   ":4: next.Name: unknown field; did you mean name?",
		"name: a\ncount: 1.5":          ":2: count: must be a whole number",
		"on: maybe":                    ":1: on: must be true or false",
		"tags: a, b":                   ":1: tags: must be a list",
		"tags:\n- a\n- b: c":           ":3: tags.1: must be a single value",
		"tags:\n- a\n-\n":              ":3: tags.1: is empty",
		"effects: {a: b}":              ":1: effects: cannot be a set of fields",
		"name: a\nname: b":             `:2: broken YAML: mapping key "name" already defined`,
		"name: secret\nraw: a: b":      ":2: broken YAML",
		"name: secret\nnext:\n\ton: 1": ":3: this line is indented with a tab",
		"name: a\n---\nname: b":        ":3: a second document",
		"---\n# note\n---\nname: b":    ":3: a second document",
		"name: a\tb":                   ":1: this text holds a tab",
		"name: \"a\tb\"\ncount: 1":     ":1: this text holds a tab",
		"raw: &a [*a]":                 ":1: * starts an alias",
		"- a":                          ": must be a set of",
		"name: gr\xfc\xdf":             ": the file is not UTF-8",
	} {
		_, err := read(text)
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml"+want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v; want %s", text, err, want)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	var aliases, keys strings.Builder
	aliases.WriteString("a0: &a0 [x]\n")
	for i := range 40 {
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for i := range maxEntries + 1 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for text, want := range map[string]string{
		strings.Repeat("#", MaxBytes+1): "over 512 KB",
		strings.Repeat("[", 20_000):     "levels deep",
		strings.Repeat("- ", 20_000):    "levels deep",
		aliases.String():                "aliases written out",
		keys.String():                   "over 10000 fields",
		strings.Repeat("-\n", 20_000):   "over 10000 fields",
		strings.Repeat("a\t", 20_000):   "over 1000 tabs",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v; want %s", text, err, want)
		}
	}
}
