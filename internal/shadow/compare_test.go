package shadow

import (
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestCompare(t *testing.T) {
	for _, c := range []struct{ live, shadow, want string }{
		{`{"a":1,"b":"é"}`, `{ "b":"\u00e9", "a":1.0e0 }`, `null`},
		{`9007199254740993`, `9007199254740992`, `[{"path":"(data)","live":9007199254740993,"shadow":9007199254740992}]`},
		{`1e999999999`, `1`, `[{"path":"(data)","live":1e999999999,"shadow":1}]`},
		{`{"a":null}`, `{}`, `[{"path":"a","live":null}]`},
		{`{"a":[]}`, `{"a":{}}`, `[{"path":"a","live":[],"shadow":{}}]`},
		{`{"a":"1"}`, `{"a":1}`, `[{"path":"a","live":"1","shadow":1}]`},
		{`[1]`, `[1,{"b":2}]`, `[{"path":"1","shadow":{"b":2}}]`},
		{`{"rows":[{"id":1,"at":1}]}`, `{"rows":[{"id":1,"AT":2}]}`, `null`},
		{``, `null`, `null`},
	} {
		live, shadow := wire.Outcome{Result: skill.OK([]byte(c.live))}, wire.Outcome{Result: skill.OK([]byte(c.shadow))}
		if got := string(wire.JSON(compare(&live, &wire.Mirrored{Outcome: shadow}, []string{"rows.at"}, &mask{}))); got != c.want {
			t.Errorf("%s against %s gives %s, want %s", c.live, c.shadow, got, c.want)
		}
	}
}

func TestDifferencesAreBounded(t *testing.T) {
	list := func(element string) wire.Outcome {
		return wire.Outcome{Result: skill.OK([]byte("[" + strings.Repeat(`"`+strings.Repeat(element, 2000)+`",`, 100) + "0]"))}
	}
	found := compare(new(list("a")), &wire.Mirrored{Outcome: list("é")}, nil, &mask{})
	if size := len(wire.JSON(found)); len(found) != maxDifferences || size > 10_000 {
		t.Errorf("%d differences take %d bytes", len(found), size)
	}
}
