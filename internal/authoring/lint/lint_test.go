package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

var sound = [][2]string{
	{"name", "find_order"}, {"version", "1.0.0"}, {"description", "Tell the customer where an order is."},
	{"triggers", "[Where is my order?]"}, {"side_effects", "no_op"}, {"run", "{builtin: find_order}"},
}

// lintWith lints a sound manifest whose fields are replaced by these lines. Those start at line 1.
func lintWith(t *testing.T, lines string) (got []string) {
	for _, field := range sound {
		if !strings.Contains("\n"+lines, "\n"+field[0]+":") {
			lines += "\n" + field[0] + ": " + field[1]
		}
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "skill.yaml"), []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	others := []*skill.Manifest{{Name: "search_docs", SideEffects: skill.Effects{skill.NoOp}}, {Name: "refund"},
		{Name: "memory", Run: skill.Run{MCP: &skill.MCP{}}}}
	for _, f := range Paths([]string{dir}, nil, others).Findings {
		got = append(got, fmt.Sprintf("%s %s %s:%d %s", f.Severity, f.Rule, f.Field, f.Line, f.Message))
	}
	return got
}

func TestEachRule(t *testing.T) {
	const property = "input_schema:\n  properties:\n    id: "
	for lines, want := range map[string]string{
		"timeout: 3":                  "error manifest timeout:1 unknown field",
		property + "{type: strng}":    "error manifest input_schema",
		"fallback_skill: search_doc":  "error references fallback_skill:1 there is no skill search_doc; did you mean search_docs?",
		"fallback_skill: refund":      "error references fallback_skill:1 refund is effectful",
		"run: {command: [./gone.sh]}": "error references run.command:1",
		"not_for: Use serch_docs.":    "warning references not_for:1",
		"side_effects:":               "warning side-effects side_effects:1 is not set",
		"name: delete_order":          "warning side-effects side_effects:5 the name says",
		"name: deleteOrder":           "warning side-effects side_effects:5 the name says",
		"required_env_vars: [KEY]":    "warning fallback fallback_message:1",
		"triggers: []":                "warning examples triggers:1",
		"description: Orders.":        "warning wording description:1 is too short",

		"description: Wrapper for GET /v2/orders, the order service.":         "warning wording description:1 speaks of how the skill is built (Wrapper, GET /v2/orders",
		"description: " + strings.Repeat("An order. ", 110):                   "warning wording description:1 with summary",
		"handoff: true\npermissions: [{system: shop, operations: [delete]}]":  "error manifest permissions.0.operations:2",
		"handoff: true\nrun: {http: {url: 'http://shop/x', method: delete}}":  "warning side-effects side_effects:7 a DELETE request",
		"handoff: true\nrun: {mcp: {command: [./gone]}}":                      "error references run.mcp.command:2",
		property + "{type: integer}":                                          "warning parameters input_schema.properties.id:3",
		property + "{type: string, description: The order}":                   "warning examples input_schema.properties.id:3",
		property + "{type: string, description: The order, examples: [1042]}": "warning schemas input_schema.properties.id.examples:3",
		property + "{description: The order}\n  required: [idd]":              "warning schemas input_schema.required:4",
	} {
		if got := lintWith(t, lines); len(got) == 0 || len(got) > 1 && !strings.HasPrefix(want, "error manifest") || !strings.HasPrefix(got[0], want) {
			t.Errorf("%.80q gives %q; want only %q", lines, got, want)
		}
	}
}

func TestSoundManifestsAreLeftAlone(t *testing.T) {
	for _, lines := range []string{"", "description: 查询订单现在的物流状态。", "not_for: Policies; use search_docs.", "fallback_skill: search_docs", "dependencies: [memory_read]",
		"name: payments", "handoff: true\nrequired_env_vars: [DIR]\nrun: {mcp: {command: ['${DIR}/server']}}"} {
		if got := lintWith(t, lines); got != nil {
			t.Errorf("%q gives %q", lines, got)
		}
	}
}

func TestAProgramMustBeExecutable(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no such mark")
	}
	if got := lintWith(t, "run: {process: [./skill.yaml]}"); len(got) != 1 || !strings.Contains(got[0], "run.process:1 ./skill.yaml is not executable") {
		t.Errorf("got %q", got)
	}
}

func TestRegistered(t *testing.T) {
	m := &skill.Manifest{Name: "a", Version: "1.0.0", Description: "Tell the customer where an order is.", Triggers: []string{"Where?"}, Dependencies: []string{"b"}}
	if got := Registered(m, []*skill.Manifest{m}); len(got) != 1 || got[0].String() != "error: a: dependencies: there is no skill b (references)" {
		t.Errorf("got %v", got)
	}
}
