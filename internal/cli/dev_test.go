package cli

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/inspect"
)

// laptop is an empty working folder with no settings.
func laptop(t *testing.T) (run func(args ...string) *process) {
	for _, name := range []string{"NATS_URL", "REDIS_URL", "LLM_BASE_URL", "LLM_MODEL", "LLM_API_KEY"} {
		t.Setenv(name, "")
	}
	t.Chdir(t.TempDir())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return func(args ...string) *process { return start(ctx, t, strings.NewReader(""), args...) }
}

func addressOf(dev *process) string {
	dev.says("sessions list")
	return regexp.MustCompile(`nats://[\d.:]+`).FindString(dev.out.String())
}

func TestDevAnswersOnce(t *testing.T) {
	p := laptop(t)("dev", "--ask", "What is 500 * 4?")
	if out := p.exits(0); out != "500 * 4 = 2000\n" {
		t.Errorf("standard output is %q", out)
	}
	if want := standInNotice + "\n  → calculate {\"expression\":\"500 * 4\"}\n"; p.err.String() != want {
		t.Errorf("standard error is %q", &p.err)
	}
}

func TestDevKeepsSessionsButNotSkillsThatAreGone(t *testing.T) {
	run := laptop(t)
	manifest := "{name: sum, version: 1.0.0, description: Adds numbers up., side_effects: write, run: {builtin: calculate}}"
	if err := os.WriteFile("sum.yaml", []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	run("dev", "--skills", "sum.yaml", "--ask", `sum {"expression": "1+1"}`).exits(0, "nobody was there to approve it")

	dev := run("dev", "--port", "0")
	address := addressOf(dev)
	run("sessions", "list", "--nats-url", address).exits(0, "1+1")
	skills := decode[[]inspect.Skill](t, run("skills", "list", "--json", "--nats-url", address).exits(0))
	if len(skills) == 0 || slices.ContainsFunc(skills, func(s inspect.Skill) bool { return s.Workers != 1 }) {
		t.Errorf("the skills are %+v", skills)
	}

	parsed, _ := url.Parse(address)
	run("dev", "--ask", "1+1").exits(1, "another `skillbus dev` is using .skillbus")
	run("dev", "--data", "other", "--port", parsed.Port()).exits(1, "NATS cannot have port "+parsed.Port())
	run("dev", "--data", "other", "--port", "0", "--skills", "absent").exits(1, "absent")
	if info, err := os.Stat(".skillbus"); err != nil || filepath.Separator == '/' && info.Mode().Perm() != 0o700 {
		t.Errorf("the data folder: %v, %v", info, err)
	}
	dev.interrupt()
	dev.exits(0)
}
