package manifest

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

const (
	head    = "name: refund\nversion: 1.0.0\ndescription: Refund an order.\n"
	builtin = head + "run: {builtin: refund}\n"
	noOp    = builtin + "side_effects: no_op\n"
	oneStep = head + "run: {steps: [{id: a, skill: other}]}\n"
)

func mustParse(t *testing.T, text string) skill.Manifest {
	t.Helper()
	m, err := Parse("skill.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDefaults(t *testing.T) {
	want := skill.Manifest{
		Name: "refund", Version: "1.0.0", Description: "Refund an order.", Run: skill.Run{Builtin: "refund"},
		Timeout: 30, QueueTimeout: 60, PendingTimeout: 86400, Concurrency: 256,
		Retry: skill.RetryPolicy{MaxAttempts: 3, Initial: 0.5}, Breaker: skill.Breaker{Failures: 5, Open: 30},
		SideEffects: skill.Effects{skill.Write}, Approval: &skill.Approval{Expires: 86400},
		CancelPolicy: skill.CancelWait, Stage: skill.StageLive,
	}
	if got := mustParse(t, builtin+"side_effects:\n"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	m := mustParse(t, head+"run: {command: [sleep, 5]}\nside_effects: no_op\nasync: yes\nhandoff: true\ninput_schema: {properties: {}}")
	if m.NeedsApproval() || m.CancelPolicy != skill.CancelDiscard || m.QueueTimeout != 86400 || m.Concurrency != 8 ||
		m.Handoff != defaultHandoff || m.Run.Command[1] != "5" || string(m.InputSchema) != `{"type":"object","properties":{}}` {
		t.Errorf("got %+v", m)
	}
	if m := mustParse(t, oneStep); m.NeedsApproval() || !m.Effectful() {
		t.Errorf("a workflow got %+v", m)
	}
	m = mustParse(t, head+"run: {http: {url: '${URL}/x/{arguments.id}'}}\nrequired_env_vars: [URL]\napproval: {roles: [boss]}")
	if h := m.Run.HTTP; h.URL != "${URL}/x/{arguments.id}" || h.Method != http.MethodPost || m.Approval.Expires != 86400 || m.Approval.Roles[0] != "boss" {
		t.Errorf("got %+v, %+v", h, m.Approval)
	}
}

var faults = map[string]string{
	"":                                                            "1: name: is required",
	head:                                                          "1: run: needs exactly one",
	"name: run_plan":                                              "1: name: skillbus keeps",
	"name: my skill":                                              `1: name: "my skill" must be`,
	"name: a\nversion: 1.10":                                      "2: version: 1.10 must be three numbers; write 1.10.0",
	"name: a\nversion: 1.0.0+abc":                                 "2: version: must be at most 64 characters, with no +build",
	builtin + "timeout: 5":                                        "5: timeout: unknown field; did you mean timeout_seconds?",
	builtin + "timeout_seconds: 5s":                               `5: timeout_seconds: must be a number`,
	builtin + "timeout_seconds: -1":                               "5: timeout_seconds: -1 is not between",
	builtin + "traffic_ratio: 30":                                 "5: traffic_ratio: 30 is not between 0 and 1",
	builtin + "stage: beta":                                       `5: stage: "beta" is not one of [live shadow disabled]`,
	builtin + "approval: false":                                   `5: approval: approval is "false"; want required`,
	builtin + "side_effects: read":                                `5: side_effects: "read" is not one of`,
	builtin + "cache_seconds: 5":                                  "5: cache_seconds: needs `side_effects: no_op`",
	builtin + "fallback_skill: b":                                 "5: fallback_skill: an effectful skill never",
	builtin + "rollback_skill: b":                                 "5: rollback_skill: needs",
	builtin + "injects: [b.x]":                                    `5: injects: "b.x" must be`,
	builtin + "dependencies: [refund]":                            "5: dependencies: a skill cannot name itself",
	builtin + "cancel_policy: rollback":                           "5: cancel_policy: rollback needs a rollback_skill",
	builtin + "approval:\n  role: [a]":                            "6: approval.role: unknown field; did you mean roles?",
	builtin + "quota:\n  per_minute: 0":                           "6: quota.per_minute: must be over 0",
	builtin + "sensitive: [output.card]":                          "5: sensitive: write output.card without",
	builtin + "required_env_vars: [A=b]":                          "5: required_env_vars: must list names alone",
	builtin + "side_effects: [no_op, write]":                      "5: side_effects: no_op contradicts",
	builtin + "input_schema: {id: {type: string}}":                "5: input_schema: must have `type: object`",
	builtin + "input_schema:\n  type: object\n  requird: [a]":     "7: input_schema.requird: unknown keyword; did you mean required?",
	builtin + "output_schema:\n  properties:\n    a: {type: str}": "7: output_schema.properties.a.type: must be one of",
	builtin + "once_per: [idd]\ninput_schema: {properties: {id: {}}}":                           "5: once_per: idd is not among",
	builtin + "permissions: [{system: db, operations: [read]}]":                                 "5: permissions: only read",
	noOp + "permissions: [{system: db, operations: [delete]}]":                                  "6: permissions.0.operations: delete needs write",
	builtin + "output_schema: {description: Total, in euros}":                                   "5: output_schema.in euros: has no value",
	oneStep + "idempotent: true":                                                                "5: idempotent: belongs on the skills",
	head + "run: {command: []}":                                                                 "4: run.command: must start with",
	head + "dry_run: true\nrun: {mcp: {command: [server]}}":                                     "4: dry_run: an MCP server cannot be told",
	head + "run: {mcp: {}}":                                                                     "4: run.mcp: needs either",
	head + "run: {http: {url: example.com}}":                                                    "4: run.http.url: must start with http://",
	head + "run: {http: {url: 'http://a{arguments.x}'}}":                                        "4: run.http.url: a placeholder may not be in the host",
	head + "run: {http: {url: '${URL}'}}":                                                       "4: run.http.url: uses ${URL}; add URL",
	head + "run: {http: {url: 'http://a/{arguments.x}'}}\ninput_schema: {properties: {id: {}}}": "4: run.http.url: {arguments.x} is not in",
	head + "run:\n  steps:\n  - {id: a, skill: b}\n  - id: b\n    prompt: '{steps.c}'":          `8: run.steps.1.prompt: step "b": prompt names the step "c"`,
}

func TestFaultsNameFileLineAndField(t *testing.T) {
	for text, want := range faults {
		if _, err := Parse("skill.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "skill.yaml:"+want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
}

func TestBind(t *testing.T) {
	type input struct {
		ID string `json:"id"`
	}
	b := skill.Func("refund", func(context.Context, *skill.Call, *input) (any, error) { return nil, nil })
	m := mustParse(t, builtin+"once_per: [id]")
	if err := Bind(&m, b); err != nil || !strings.Contains(string(m.InputSchema), `"required":["id"]`) {
		t.Errorf("got %s, %v", m.InputSchema, err)
	}
	m = mustParse(t, builtin+"input_schema: {type: object}")
	if err := Bind(&m, b); err != nil || string(m.InputSchema) != `{"type":"object"}` {
		t.Errorf("a written schema became %s, %v", m.InputSchema, err)
	}
	m = mustParse(t, builtin+"once_per: [other]")
	if err := Bind(&m, b); err == nil {
		t.Error("once_per may name a field that the Go type lacks")
	}
}

func TestUses(t *testing.T) {
	m := mustParse(t, head+`run: {steps: [{id: a, skill: s, fallback: {skill: f}, rollback: {skill: u}}, {id: b, prompt: Hi}]}
dependencies: [s, d]
cancel_policy: rollback
rollback_skill: r`)
	if got := Uses(&m); !slices.Equal(got, []string{"d", "f", "r", "s", "u"}) {
		t.Errorf("got %v", got)
	}
}

// FuzzParse holds that any input gets an error naming the file, or a manifest that comes through
// the catalog's JSON and a second Complete unchanged.
func FuzzParse(f *testing.F) {
	for text := range faults {
		f.Add([]byte(text))
	}
	f.Add([]byte(noOp + "input_schema: &s {type: object, properties: {a: {default: 1e3}}}\noutput_schema:\n  <<: *s\nsummary: |\n  text\n"))
	f.Add([]byte(head + "run:\n  steps:\n  - {id: a, skill: s, arguments: {x: {arguments.x}}, when: 'arguments.x > 1'}\n  reply: '{steps.a}'"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse("skill.yaml", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "skill.yaml:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		_ = CheckSet([]skill.Manifest{m}, nil) // must only end
		stored, err := json.Marshal(m)
		if err != nil {
			t.Fatal(err)
		}
		var read skill.Manifest
		if err := json.Unmarshal(stored, &read); err != nil {
			t.Fatal(err)
		}
		if err := Complete(&read); err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(read); string(again) != string(stored) {
			t.Fatalf("%s became %s", stored, again)
		}
	})
}
