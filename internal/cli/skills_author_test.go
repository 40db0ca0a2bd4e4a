package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func offline(t *testing.T, args ...string) *process {
	return start(t.Context(), t, nil, append([]string{"skills"}, args...)...)
}

func TestEachNewSkillPassesLintAndTest(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("product") != "kettle" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"in_stock": 4}`)
	}))
	defer service.Close()
	for kind, program := range map[string]string{"go": "go", "python": "python3", "command": "sh", "http": "go"} {
		t.Run(kind, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(err)
			}
			parent := t.TempDir()
			dir := filepath.Join(parent, "my-stock")
			offline(t, "new", "my-stock", "--kind", kind, "--dir", parent).exits(0, "skill.yaml")
			offline(t, "new", "my-stock", "--dir", parent).exits(1, "exists already")
			offline(t, "lint", "--strict", dir).exits(0, "1 skill, 0 errors")
			switch kind {
			case "go":
				offline(t, "test", dir).exits(0, "go test")
				out, err := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off",
					filepath.Join(dir, "main.go"), filepath.Join(dir, "main_test.go")).CombinedOutput()
				if err != nil || strings.Count(string(out), "--- PASS: TestSkill/") != 10 {
					t.Errorf("go test: %v\n%s", err, out)
				}
				return
			case "http":
				offline(t, "test", dir).exits(0, "MY_STOCK_URL is not set")
				offline(t, "test", "--strict", dir).exits(1)
				t.Setenv("MY_STOCK_URL", service.URL)
			}
			offline(t, "test", "--strict", dir).exits(0, "10 passed")
		})
	}
	offline(t, "new", "../out", "--dir", t.TempDir()).exits(1, "letters, digits")
}

func TestAuthorToolsFailCI(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	sum := write("sum.yaml", "name: sum\nversion: 1.0.0\ndescription: Add.\nside_effects: no_op\nrun: {builtin: calculate}\n"+
		"tests: [{arguments: {expression: 1+1}, data: {result: '3'}}]")
	offline(t, "lint", sum).exits(0, "sum.yaml:3: description: is too short")
	offline(t, "lint", sum, "--strict", "--json").exits(1, `"rule":"wording"`)
	offline(t, "lint", filepath.Join(dir, "absent")).exits(1, "1 error")
	offline(t, "test", sum, "--json").exits(1, `"status":"failed"`)
	drill := offline(t, "drill", "sum", "--skills", sum)
	if drill.exits(0, "sum: service_unavailable after 3 attempts"); strings.Contains(drill.err.String(), "WARN") {
		t.Errorf("the drill logged its own failure:\n%s", drill.err.String())
	}
	offline(t, "drill", "sum", "--skills", sum, "--message", "1+1", "--json").exits(1, `"reached":false`, "was not called")
	offline(t, "drill", "sun", "--skills", sum).exits(1, "did you mean sum?")

	var lines strings.Builder
	for i := range 20 {
		fmt.Fprintf(&lines, `{"name": "bill_%d", "description": "Pay an invoice by card or transfer."}`+"\r\n", i)
	}
	set := write("skills.jsonl", "\ufeff"+lines.String()+`{"name": "weather", "description": "Tell the forecast."}`)
	cases := write("cases.jsonl", `{"message": "forecast", "skills": ["weather"]}`+"\n"+`{"message": "umbrella", "skills": ["weather"]}`)
	offline(t, "eval", cases, "--skills", set, "--min-recall", "0.5").exits(0, "Recall 0.500 (1 of 2) among 21 skills", "umbrella")
	offline(t, "eval", cases, "--skills", set, "--min-recall", "0.6", "--json").exits(1, `"rate":0.5`, "below 0.6")
	offline(t, "eval", cases, "--skills", set, "--min-accuracy", "0.6").exits(2, "need --model")
	offline(t, "overlap", "--skills", set, "--strict").exits(1, "bill_0")
	offline(t, "explain", "the forecast", "--skills", set).exits(0, "offered 1 of 21", "forecast", "(description)")
}

func TestAuthorToolsReadTheCatalog(t *testing.T) {
	b := newBed(t)
	b.Skills(b.Skill("weather", "triggers: [Will it rain?]", nil).Skill, b.Skill("hidden", "stage: shadow", nil).Skill)
	b.run("skills", "explain", "rain", "--json").exits(0, `"offered":["weather"]`, `"fields":["triggers"]`)
}
