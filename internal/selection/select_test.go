package selection

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

// catalog has a weather skill, a flight skill and 20 about invoices.
func catalog(skills ...*skill.Manifest) []*skill.Manifest {
	skills = append(skills,
		&skill.Manifest{Name: "weather", Description: "Tell the forecast.", Triggers: []string{"今天天气怎么样"}},
		&skill.Manifest{Name: "book_flight", Description: "Reserve a seat.", Aliases: []string{"plane"}, Tags: []string{"travel"}, NotFor: "Trains",
			InputSchema: []byte(`{"properties":{"legs":{"type":"array","items":{"properties":{
				"cabinClass":{"description":"Legroom wanted","anyOf":[{"enum":["economy"]}],"examples":["premium"]}}}}}}`)})
	for i := range 20 {
		skills = append(skills, &skill.Manifest{Name: fmt.Sprintf("invoice_%02d", i), Description: "Handle a bill."})
	}
	return skills
}

func TestFewSkillsAreAllOffered(t *testing.T) {
	x := New(catalog(), nil)
	for _, c := range []struct {
		q       Query
		want    int
		partial bool
	}{
		{Query{Allow: func(m *skill.Manifest) bool { return m.Name < "invoice_14" }}, 15, false},
		{Query{Allow: func(m *skill.Manifest) bool { return m.Name < "invoice_15" }, Message: "bill"}, 8, true},
		{Query{Max: 22}, 22, false},
		{Query{Max: 3, Message: "bill"}, 3, true},
		{Query{Message: "hello"}, 0, true},
	} {
		names, partial := x.Select(t.Context(), c.q)
		if len(names) != c.want || partial != c.partial || !slices.IsSorted(names) {
			t.Errorf("%+v: got %v, %v; want %d in order, %v", c.q, names, partial, c.want, c.partial)
		}
	}
}

func TestEachPartOfAManifestIsSearched(t *testing.T) {
	x := New(catalog(), nil)
	for text, want := range map[string]string{
		"flights": "name", "reserving": "description", "planes": "aliases", "travelling": "tags", "天气": "triggers",
		"cabin": "parameters", "legroom": "parameters", "economy": "parameters", "premium": "parameters",
	} {
		if got := x.Search(t.Context(), text, nil, 5); len(got) != 1 || got[0].Terms[0].Fields[0] != want {
			t.Errorf("%q finds %+v; want one skill, by its %s", text, got, want)
		}
	}
	if got := x.Search(t.Context(), "trains array properties", nil, 5); got != nil {
		t.Errorf("not_for or a schema keyword found %+v", got)
	}
}

func TestConversation(t *testing.T) {
	var invoices []string
	for i := range 10 {
		invoices = append(invoices, fmt.Sprintf("invoice_%02d", 19-i))
	}
	pasted := strings.Repeat("lorem ipsum ", 40_000)
	x := New(catalog(), nil)
	for name, c := range map[string]struct {
		q    Query
		want []string
	}{
		"a follow-up":          {Query{Message: "and tomorrow?", InUse: []string{"gone", "weather"}}, []string{"weather"}},
		"an answer":            {Query{Message: "on the bill", Earlier: []string{"Oslo", "book a flight"}}, []string{"book_flight"}},
		"a new topic":          {Query{Message: "forecast", InUse: invoices, Earlier: []string{"bill", "bill"}}, []string{"weather", "invoice_19"}},
		"a broad new topic":    {Query{Message: "bill", InUse: []string{"weather", "weather", "book_flight"}}, []string{"weather", "book_flight", "invoice_04"}},
		"one place":            {Query{Message: "forecast", InUse: invoices, Max: 1}, []string{"weather"}},
		"around a pasted text": {Query{Message: "forecast " + pasted + " flight"}, []string{"weather", "book_flight"}},
	} {
		names, _ := x.Select(t.Context(), c.q)
		if len(names) > DefaultMax || slices.ContainsFunc(c.want, func(s string) bool { return !slices.Contains(names, s) }) {
			t.Errorf("%s: offered %v; want %v among them", name, names, c.want)
		}
	}
}

func TestForbiddenSkillIsNeverNamed(t *testing.T) {
	x := New(catalog(&skill.Manifest{Name: "payroll", Priority: 9}), nil)
	allow := func(m *skill.Manifest) bool { return m.Name != "payroll" }
	names, _ := x.Select(t.Context(), Query{Message: "payroll", Earlier: []string{"payroll"}, InUse: []string{"payroll"}, Allow: allow})
	if matches := x.Search(t.Context(), "payroll", allow, 5); len(names)+len(matches) > 0 {
		t.Errorf("offered %v and found %v", names, matches)
	}
}

func TestPriority(t *testing.T) {
	x := New(catalog(&skill.Manifest{Name: "invoice_99", Description: "Handle a bill.", Priority: 1000}), nil)
	for message, want := range map[string]string{"bill": "invoice_99", "hello": "invoice_99", "forecast of a bill": "weather"} {
		if names, _ := x.Select(t.Context(), Query{Message: message, Max: 1}); !slices.Equal(names, []string{want}) {
			t.Errorf("%q is offered %v; want %s", message, names, want)
		}
	}
}

func TestTool(t *testing.T) {
	x := New([]*skill.Manifest{
		{Name: "bare", Description: "Do it.\n"},
		{Name: "full", Summary: "Refund.", Description: "When asked.", NotFor: "Policy.", Triggers: []string{"a", "b", "c", "d"},
			InputSchema: []byte(`{"properties":{"z":{"const":9007199254740993},"a":{}}}`)},
	}, nil)
	for name, want := range map[string][2]string{
		"bare": {"Do it.", `{"properties":{},"type":"object"}`},
		"full": {"Refund.\nWhen to use: When asked.\nWhen not to use: Policy.\nExample request: a\nExample request: b\nExample request: c",
			`{"properties":{"z":{"const":9007199254740993},"a":{}},"type":"object"}`},
		"unknown": {},
	} {
		if tool := x.Tool(name); tool.Description != want[0] || string(tool.Schema) != want[1] {
			t.Errorf("%s is shown as %q, %s; want %q", name, tool.Description, tool.Schema, want)
		}
	}
}

// crowd makes 5,000 skills of 80 words each, and a source of texts, with words as unevenly common as a language's.
func crowd() (skills []*skill.Manifest, text func(words int) string) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 5, 20_000)
	text = func(words int) string {
		var s []byte
		for range words {
			for n := (zipf.Uint64()+1)*2654435761%(1<<32) + 1; n > 0; n /= 26 {
				s = append(s, byte('a'+n%26))
			}
			s = append(s, ' ')
		}
		return string(s)
	}
	for i := range 5000 {
		skills = append(skills, &skill.Manifest{Name: fmt.Sprint("skill_", i), Description: text(30),
			InputSchema: fmt.Appendf(nil, `{"properties":{"x":{"description":%q}}}`, text(50))})
	}
	return skills, text
}

func BenchmarkSelect(b *testing.B) {
	skills, text := crowd()
	first := Query{Message: text(20)}
	later := Query{Message: text(20), Earlier: []string{text(20), text(20), text(20)}, InUse: []string{"skill_7"}}
	words, both := New(skills, nil), New(skills, NewVectors(embedFunc(randomVectors), quiet))
	if err := both.vectors.Wait(b.Context(), both); err != nil {
		b.Fatal(err)
	}
	run := func(name string, x *Index, q Query) {
		x.Select(b.Context(), q)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				x.compared.Remove(digestOf(q.Message)) // only the earlier messages have been seen
				x.Select(b.Context(), q)
			}
		})
	}
	run("first", words, first)
	run("later", words, later)
	run("first with embeddings", both, first)
	for _, earlier := range later.Earlier {
		both.Select(b.Context(), Query{Message: earlier})
	}
	run("later with embeddings", both, later)
	run("few", New(skills[:3], nil), first)
	b.Run("index", func(b *testing.B) {
		for b.Loop() {
			New(skills, nil).Select(b.Context(), first)
		}
	})
}
