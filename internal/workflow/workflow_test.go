package workflow

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/skill"
)

func parse(t *testing.T, text string) (steps []skill.Step) {
	t.Helper()
	if err := json.Unmarshal([]byte("["+text+"]"), &steps); err != nil {
		t.Fatal(err)
	}
	return steps
}

const plan = `{"id":"a","skill":"s"},{"id":"b","prompt":"Hi"},{"id":"c","skill":"s","arguments":{"x":1}},{"id":"d","skill":"s"},
	{"id":"e","skill":"s","arguments":{"x":["{steps.b}"]},"after":["a"],"when":"steps.c.ok",
	"fallback":{"skill":"f","arguments":{"x":"{steps.d.x}"}},"rollback":{"skill":"u","arguments":{"x":"{steps.e.id} {steps.a.id}"}}}`

func TestAGoodPlan(t *testing.T) {
	steps := parse(t, plan)
	if err := Check(steps, "Done: {steps.e.id}"); err != nil {
		t.Error(err)
	}
	if got := Needs(steps[4]); !slices.Equal(got, []string{"a", "b", "c", "d"}) {
		t.Errorf("Needs = %v", got)
	}
	s, err := schema.Compile(PlanSchema)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Check([]byte(`{"steps":[` + plan + `]}`)); err != nil {
		t.Error(err)
	}
}

func TestCheck(t *testing.T) {
	const first = `{"id":"a","skill":"s"},`
	for steps, want := range map[string]string{
		``:                                          "there are 0 steps",
		strings.Repeat(first, 64) + `{}`:            "there are 65 steps",
		`{"id":"a-b","skill":"s"}`:                  "id must be",
		first + `{"id":"a","skill":"s"}`:            "earlier step",
		`{"id":"a"}`:                                "skill or prompt",
		`{"id":"a","skill":"s","prompt":"p"}`:       "not both",
		`{"id":"a","prompt":"{steps.x.y}"}`:         `step "a": prompt names the step "x", but the steps are a`,
		`{"id":"a","prompt":"{steps}"}`:             "which step",
		first + `{"id":"b","prompt":"{a.x}"}`:       "write {steps.ID.field}",
		first + `{"id":"b","prompt":"{{steps.a}}"}`: "single braces",
		`{"id":"a","skill":"s","arguments":[1]}`:    "must be an object",
		`{"id":"a","skill":"s","fallback":{}}`:      "needs a skill",
		`{"id":"a","skill":"s","after":["b"]},{"id":"b","prompt":"{steps.a}"}`:            "a -> b -> a",
		first + `{"id":"b","skill":"s","rollback":{"skill":"u","arguments":"{steps.a}"}}`: "add it to after",
	} {
		if err := Check(parse(t, steps), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v; want %s", steps, err, want)
		}
	}
	for when, want := range map[string]string{
		`steps.a.x ==`: "cannot be read", `steps.a.x == shipped`: "unknown name shipped", `{steps.a.x} > 1`: "no braces",
		`steps[arguments.x] == 1`: "which step", `now() > 1`: "may call only", `len(repeat("x", 999999)) > 1`: "may call only",
		`all(1..9999999, # > 0)`: "range", `any(arguments.l, any(arguments.l, # > 1))`: "within a test",
		`all(arguments.l, # in arguments.l)`: "within a test", `all(arguments.l, string(steps.a) != "")`: "within a test",
		`let x = 1; true`: "let", `$env.steps`: "unknown name", strings.Repeat("(", 1001): "over 1000 bytes",
	} {
		steps := []skill.Step{{ID: "a", Skill: "s"}, {ID: "b", Skill: "s", When: when}}
		if err := Check(steps, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v; want %s", when, err, want)
		}
	}
}

var scope = Scope{
	Arguments: []byte(`{"total":100.5,"id":9007199254740993}`),
	Outputs:   map[string]json.RawMessage{"order": []byte(`{"state":"shipped","ok":true,"lines":[{"qty":2}]}`), "empty": nil},
}

func TestHolds(t *testing.T) {
	for when, want := range map[string]bool{
		``: true, `steps.order.state == "shipped" && arguments.total > 100`: true, `arguments.total <= 100`: false,
		`arguments.id == 9007199254740992`: false, `arguments.id == 9007199254740993`: true,
		`steps.order.lines[0].qty == 2`: true, `steps.order.lines[5].qty == nil`: true, `any(steps.order.lines, .qty > 1)`: true,
		`steps.order.state in ["shipped", "lost"]`: true, `steps.order?.state startsWith "ship"`: true, `sum(steps.order.lines, .qty) == 2`: true,
		`all(steps.order.lines, .qty < arguments.total && .qty in [1, 2])`: true,
		`steps.skipped == null`: true, `steps.skipped.a.b == "x"`: false, `steps.skipped.n > 1`: false, `steps.skipped.ok`: false,
		`!steps.skipped.ok`: true, `steps.skipped.ok || steps.order.ok`: true, `len(steps.skipped.lines) == 0`: true,
		`steps.skipped.text contains "x"`: false, `not (steps.order.ok and 1 < 2)`: false, `len("ab") == 2`: true,
	} {
		if got, err := scope.Holds(when); got != want || err != nil {
			t.Errorf("Holds(%s) = %t, %v", when, got, err)
		}
	}
	for _, when := range []string{`steps.order.state`, `steps.order.state > 1`, `steps.order.lines.length > 0`} {
		if _, err := scope.Holds(when); err == nil {
			t.Errorf("Holds(%s) gave no error", when)
		}
	}
}

func TestScope(t *testing.T) {
	got, err := scope.Fill([]byte(`{"id":"{arguments.id}","qty":"{steps.order.lines.qty}","e":"{steps.empty}"}`))
	if want := `{"id":9007199254740993,"qty":[2],"e":null}`; string(got) != want || err != nil {
		t.Errorf("Fill = %s, %v", got, err)
	}
	if got, _ := scope.Fill(nil); string(got) != "{}" {
		t.Errorf("Fill(nil) = %s", got)
	}
	if got, _ := scope.Text("It is {steps.order.state}."); got != "It is shipped." {
		t.Errorf("Text = %s", got)
	}
	if _, err := scope.Text("{steps.skipped.x}"); !errors.Is(err, jsonpath.ErrMissing) {
		t.Errorf("got %v", err)
	}
	for step, want := range map[string]bool{
		`{"prompt":"{steps.skipped}"}`: true, `{"when":"false"}`: true, `{"after":["skipped"],"prompt":"{steps.order}"}`: false,
	} {
		if got, err := scope.Skips(parse(t, step)[0]); got != want || err != nil {
			t.Errorf("Skips(%s) = %t, %v", step, got, err)
		}
	}
}
