package schema

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const order = `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
	"id":{"type":"string","pattern":"^[^!]*$"}, "count":{"type":"integer","minimum":1}, "price":{"type":"number"},
	"gift":{"type":"boolean"}, "unit":{"enum":["kg","lb"]}, "note":{"type":"string","default":null},
	"either":{"anyOf":[{"type":"integer"},{"type":"string"}]}, "maybe":{"anyOf":[{"$ref":"#/$defs/line"},{"type":"null"}]},
	"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},
	"$defs":{"line":{"type":"object","properties":{"qty":{"type":"integer","default":1}}}}}`

func compile(t testing.TB, raw string) *Schema {
	t.Helper()
	s, err := Compile([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConform(t *testing.T) {
	s := compile(t, order)
	for args, want := range map[string]string{
		`{ "price": 1.50, "id": "007" }`:                 `{ "price": 1.50, "id": "007" }`,
		`{"ID":1042,"Gift":"True"}`:                      `{"gift":true,"id":"1042"}`,
		`{"id":"<5>","count":"12345678901234567890123"}`: `{"count":12345678901234567890123,"id":"<5>"}`,
		`{"id":"[1]","count":5.0,"price":"0.10"}`:        `{"count":5,"id":"[1]","price":0.10}`,
		`{"id":"a","lines":"[{\"QTY\":\"2\"},{}]"}`:      `{"id":"a","lines":[{"qty":2},{"qty":1}]}`,
		`{"id":"a","count":null,"maybe":null}`:           `{"id":"a","maybe":null}`,
		`{"id":"a","either":"5","maybe":{"qty":"3"}}`:    `{"either":"5","id":"a","maybe":{"qty":3}}`,
		`{"id":"!","id":"a"}`:                            `{"id":"a"}`,
		`"{\"id\":\"a\"}"`:                               `{"id":"a"}`,
	} {
		got, err := s.Conform([]byte(args))
		if string(got) != want || err != nil {
			t.Errorf("Conform(%s) = %s, %v; want %s", args, got, err, want)
		}
		if again, _ := s.Conform(got); string(again) != string(got) {
			t.Errorf("a second Conform changed %s to %s", got, again)
		}
	}
}

func TestFaultsNameTheFieldAndNotTheValue(t *testing.T) {
	s := compile(t, order)
	for args, want := range map[string]string{
		``:                                 "id is required",
		`[]`:                               "the value must be object, not array",
		`{"id":"secret!"}`:                 "id must match the pattern ^[^!]*$",
		`{"id":"a","count":"007"}`:         "count must be integer, not string",
		`{"id":"a","count":1.5}`:           "count must be integer, not number",
		`{"id":"a","count":0,"unit":"KG"}`: `count must be at least 1; unit must be one of ["kg","lb"]`,
		`{"id":"a","ID":"b"}`:              "ID is not a known field",
		`{"id":"a","lines":[{"qty":[]}]}`:  "lines.0.qty must be integer, not array",
		`{"id":"a","either":[]}`:           "either must be integer, not array, or must be string, not array",
		`{"id":"a","count":1e99999999}`:    "a number has over 1000 digits",
		`{"id":`:                           "broken JSON: unexpected end of JSON input",
		strings.Repeat("[", 65) + strings.Repeat("]", 65): "the JSON is nested over 64 levels deep",
	} {
		if _, err := s.Conform([]byte(args)); err == nil || err.Error() != want {
			t.Errorf("Conform(%s): got %v; want %s", args, err, want)
		}
	}
}

func TestRecursiveSchemasEnd(t *testing.T) {
	for _, raw := range []string{
		`{"allOf":[{"$ref":"#"},{"$ref":"#"}]}`,
		`{"properties":{"next":{"$ref":"#","default":{}}}}`,
		`{"properties":{"next":{"items":{"$ref":"#"},"default":[{}]}}}`,
	} {
		if got, _ := compile(t, raw).Conform(nil); len(got) > 100 {
			t.Errorf("%s grew to %s", raw, got)
		}
	}
}

func TestCompile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]string{
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`: "never loaded",
		`{"properties":{"a":{"type":"strng"}}}`:            "properties.a.type must be one of",
		`{"properties":{"a":{"required":true}}}`:           "properties.a.required must be array",
	} {
		if _, err := Compile([]byte(raw)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%s): got %v; want %s", raw, err, want)
		}
	}
	anything := compile(t, "")
	if got, err := anything.Conform([]byte(`{"a":1}`)); string(got) != `{"a":1}` || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if anything.Check([]byte(`5`)) != nil || anything.Check([]byte(`{`)) == nil {
		t.Error("the empty schema must allow all JSON, and only JSON")
	}
}

func TestForAcceptsWhatTheTypeEncodes(t *testing.T) {
	type out struct {
		Name  string          `json:"name" jsonschema:"Who it is"`
		Raw   json.RawMessage `json:"raw"`
		Exact json.Number     `json:"exact"`
		Bytes []byte          `json:"bytes"`
		Map   map[string]int  `json:"map"`
		List  []int           `json:"list"`
	}
	raw, err := For(reflect.TypeFor[out]())
	if err != nil || !strings.Contains(string(raw), "Who it is") {
		t.Fatalf("got %s, %v", raw, err)
	}
	s := compile(t, string(raw))
	for _, value := range []out{{}, {"a", []byte(`{"a":1}`), "0.1", []byte("x"), map[string]int{"a": 1}, []int{1}}} {
		data, _ := json.Marshal(value)
		if err := s.Check(data); err != nil {
			t.Errorf("%s: %v", data, err)
		}
	}
	if s.Check([]byte(`{}`)) == nil {
		t.Error("fields without omitempty must be required")
	}
}

func BenchmarkConform(b *testing.B) {
	s := compile(b, `{"type":"object","required":["id"],"properties":{"id":{"type":"string"},"count":{"type":"integer"}}}`)
	for name, args := range map[string]string{"fits": `{"id":"A-1042","count":2}`, "mended": `{"ID":1042,"count":"2"}`} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Conform([]byte(args)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
