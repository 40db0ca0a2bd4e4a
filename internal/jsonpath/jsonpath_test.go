package jsonpath

import (
	"errors"
	"net/url"
	"strings"
	"testing"
)

func TestGet(t *testing.T) {
	doc := []byte(` {"a":{"b":12345678901234567890},"items":[{"sku":"x"},{},{"sku":"y"}],"n":null,"twice":1,"twice":2,"#":3}`)
	for path, want := range map[string]string{
		"a.b": "12345678901234567890", "items.sku": `["x","y"]`, "items.2.sku": `"y"`, "items[0].sku": `"x"`,
		"n": "null", "twice": "2", "#": "3",
		"A.b": "", "a.b.c": "", "items.3": "", "items.price": "", "items.#": "", "": "",
	} {
		if got, ok := Get(doc, path); string(got) != want || ok != (want != "") {
			t.Errorf("Get(%q) = %s, %t; want %s", path, got, ok, want)
		}
	}
}

func TestMask(t *testing.T) {
	for _, c := range []struct{ doc, path, want string }{
		{`{"Card":{"NUMBER":4,"kind":"visa"}}`, "card.number", `{"Card":{"NUMBER":"***","kind":"visa"}}`},
		{`[{"card":[{"number":1},[{"number":2}]]}]`, "card.number", `[{"card":[{"number":"***"},[{"number":"***"}]]}]`},
		{`{"pin":1,"p\u0069n":2}`, "pin", `{"pin":"***","p\u0069n":"***"}`},
		{`{"card.number":1}`, "card.number", `{"card.number":"***"}`},
		{`{"card":"{\"number\":1}"}`, "card.number", `{"card":"***"}`},
		{`{"a":[1,2]}`, "a.1", `{"a":[1,"***"]}`},
		{`{"a":[{"b":1}]}`, "$.a[*].b", `{"a":[{"b":"***"}]}`},
		{`{"x":{"key":1},"y":{"key":2}}`, "*.key", `{"x":{"key":"***"},"y":{"key":"***"}}`},
		{`{"pin":12`, "pin", `"***"`},
		{`"plain text"`, "pin", `"plain text"`},
	} {
		if got := Mask([]byte(c.doc), []string{c.path}); string(got) != c.want {
			t.Errorf("Mask(%s, %s) = %s; want %s", c.doc, c.path, got, c.want)
		}
	}
	deep := strings.Repeat("[", 500) + `{"pin":4711}` + strings.Repeat("]", 500)
	if got := Mask([]byte(deep), []string{"pin"}); strings.Contains(string(got), "4711") {
		t.Error("deep nesting got a value past the mask")
	}
}

func TestRemove(t *testing.T) {
	got := Remove([]byte(`{"at":1,"rows":[{"id":1,"n":2},{"n":3,"id":4}],"z":0}`), []string{"at", "rows.id", "z"})
	if want := `{"rows":[{"n":2},{"n":3}]}`; string(got) != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

var scope = []byte(`{"arguments":{"q":"a&b {context.key}","n":1.50,"list":[1],"none":null},"context":{"key":"secret"}}`)

func TestExpand(t *testing.T) {
	got, err := Expand(`?q={arguments.q}&n={arguments.n}&{other.x}${HOME}{"a":1}`, scope, url.QueryEscape)
	if want := `?q=a%26b+%7Bcontext.key%7D&n=1.50&{other.x}${HOME}{"a":1}`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, template := range []string{"{arguments.absent}", "{arguments.none}"} {
		if _, err := Expand(template, scope, nil); !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), template) {
			t.Errorf("%s: got %v", template, err)
		}
	}
	big := []byte(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)
	if _, err := Expand(strings.Repeat("{a}", 1000), big, nil); !errors.Is(err, errTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestExpandJSON(t *testing.T) {
	got, err := ExpandJSON([]byte(`{"gone":"{arguments.absent}","n":"{arguments.n}","in":[{"l":"{arguments.list}"}],
		"text":"say \"{arguments.q}\"","none":"{arguments.none}","other":"{other.x}"}`), scope)
	want := `{"n":1.50,"in":[{"l":[1]}],"text":"say \"a&b {context.key}\"","none":null,"other":"{other.x}"}`
	if string(got) != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, template := range []string{`["{arguments.absent}"]`, `{"a":"x{arguments.absent}"}`, `"{arguments.absent}"`} {
		if _, err := ExpandJSON([]byte(template), scope); !errors.Is(err, ErrMissing) {
			t.Errorf("%s: got %v", template, err)
		}
	}
}
