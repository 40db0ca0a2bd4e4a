package rehearse

import (
	"slices"
	"testing"

	"github.com/skillbus/skillbus/internal/schema"
)

func TestBoundariesFitTheSchemaAtAnyDepth(t *testing.T) {
	m := &member{}
	m.InputSchema = []byte(`{"type":"object","required":["box","size"],"properties":{
		"box":{"type":"object","properties":{"tags":{"type":"array","maxItems":2,"items":{"type":"string"}}}},
		"size":{"enum":["s","l"]},
		"code":{"type":["string","null"],"minLength":2,"maxLength":3}}}`)
	m.input, _ = schema.Compile(m.InputSchema)
	var got []string
	for _, e := range m.boundaries() {
		got = append(got, string(e.value))
	}
	want := []string{`{"box":{},"size":"s"}`, `{"box":{"tags":[]},"size":"s"}`, `{"box":{"tags":["a","a"]},"size":"s"}`, `{"box":{},"size":"l"}`,
		`{"box":{},"code":null,"size":"s"}`, `{"box":{},"code":"aa","size":"s"}`, `{"box":{},"code":"aaa","size":"s"}`}
	if !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
