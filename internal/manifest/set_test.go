package manifest

import (
	"errors"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

func TestCheckSet(t *testing.T) {
	const reads = runs + "side_effects: no_op\n"
	known := map[string]*skill.Manifest{}
	for name, rest := range map[string]string{
		"order": reads + `input_schema: {properties: {id: {}, at: {x-timezone: UTC}}, required: [id]}
output_schema:
  properties: {total: {$ref: '#/$defs/euros'}, lines: {items: {properties: {weight: {x-unit: kg}}}}, parent: {$ref: '#'}}
  $defs: {euros: {x-currency: EUR}}`,
		"pay":  runs + "input_schema: {properties: {usd: {x-currency: USD}, eur: {x-currency: eur}, lines: {items: {properties: {weight: {x-unit: lb}}}}, any: {}}}",
		"back": reads + "dependencies: [new]",
	} {
		known[name] = new(mustParse(t, named(name, rest)))
	}
	lookup := func(name string) (*skill.Manifest, bool) { m, ok := known[name]; return m, ok }
	pay := func(arguments string) string {
		return "run: {steps: [{id: o, skill: order}, {id: p, skill: pay, arguments: " + arguments + "}]}\n"
	}
	for rest, want := range map[string]string{
		reads + "dependencies: [order]\ninjects: [order.total, order.lines.weight]": "",
		pay("{eur: '{steps.o.total}', any: '{steps.o}'}"):                           "",

		reads + "dependencies: [absent]":                       "needs the skill absent",
		reads + "dependencies: [back, absent]":                 "cycle: new -> back -> new",
		reads + "fallback_skill: pay":                          "pay is effectful",
		reads + "dependencies: [order]\ninjects: [order.totl]": "order.totl is not in the output_schema",
		pay("{usd: '{steps.o.total}'}"):                        "pay.usd is given x-currency EUR where USD is declared",
		pay("{usd: '{steps.o.parent.total}'}"):                 "x-currency EUR",
		pay("{lines: '{steps.o.lines}'}"):                      "pay.lines.weight is given x-unit kg where lb",
		pay("{lines: [{weight: '{steps.o.lines.0.weight}'}]}"): "x-unit kg where lb",
		pay("{eur: '{steps.o.totl}'}"):                         "{steps.o.totl} is not in the output_schema",
		pay("{}") + "side_effects: no_op":                      "since a step calls pay",

		reads + "dependencies: [order]\ninput_schema: {properties: {order_id: {}}}":                         "order needs the argument id",
		reads + "dependencies: [order]\ninput_schema: {properties: {id: {}, at: {x-timezone: Asia/Tokyo}}}": "x-timezone Asia/Tokyo where UTC",
	} {
		err := CheckSet([]skill.Manifest{mustParse(t, named("new", rest))}, lookup)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v\nwant %s", rest, err, want)
		}
		if _, waits := errors.AsType[*MissingError](err); waits != strings.Contains(want, "absent") {
			t.Errorf("%s: waiting is %t for %v", rest, waits, err)
		}
	}
	together := []skill.Manifest{mustParse(t, named("a", reads+"dependencies: [b]")), mustParse(t, named("b", reads))}
	if err := CheckSet(together, lookup); err != nil {
		t.Error(err)
	}
}
