package rehearse

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/skill"
)

// folder holds skills that all run one function, which notes each call.
type folder struct {
	Sources
	mu   sync.Mutex
	runs []string
}

type input struct {
	N *int `json:"n,omitempty"`
}

func newFolder(t *testing.T, manifests map[string]string) *folder {
	t.Parallel()
	f := &folder{Sources: Sources{Paths: []string{t.TempDir()}, Log: slog.New(slog.DiscardHandler)}}
	for name, yaml := range manifests {
		for field, value := range map[string]string{"side_effects": "no_op", "run": "{builtin: " + name + "}",
			"input_schema": "{properties: {n: {type: integer, minimum: 0, maximum: 9, examples: [2]}}, required: [n]}"} {
			if !strings.Contains("\n"+yaml, "\n"+field+":") {
				yaml += "\n" + field + ": " + value
			}
		}
		yaml += "\nversion: 1.0.0\ndescription: Divide.\nname: " + name
		if err := os.WriteFile(filepath.Join(f.Paths[0], name+".yaml"), []byte(yaml), 0o600); err != nil {
			t.Fatal(err)
		}
		f.Builtins = append(f.Builtins, skill.Func(name, func(_ context.Context, _ *skill.Call, in input) (map[string]int, error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.runs = append(f.runs, name)
			return map[string]int{"share": 18 / *in.N, "of": 18}, nil
		}))
	}
	return f
}

func (f *folder) test(t *testing.T, effects bool) (all []string) {
	checks, err := Test(t.Context(), f.Sources, effects)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		all = append(all, fmt.Sprintf("%s %s %s: %s", c.Status, c.Skill, c.Name, c.Detail))
	}
	return all
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// lines is a log that passes on each of its lines.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestTheAuthorSeesWhatASkillPrints(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("sh is not installed")
	}
	f, log := newFolder(t, map[string]string{"talk": `run: {command: [sh, -c, "echo a traceback >&2"]}`}), make(lines, 100)
	f.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	f.test(t, false)
	for line := ""; !strings.Contains(line, "a traceback"); {
		select {
		case line = <-log:
		case <-time.After(10 * time.Second):
			t.Fatal("the log lacks what it printed")
		}
	}
}

func TestChecks(t *testing.T) {
	f := newFolder(t, map[string]string{"divide": `
triggers: [Share this out, How are you?]
output_schema: {properties: {share: {maximum: 9}}}
tests:
  - {name: part, arguments: {n: "2"}, data: {share: 9.0}}
  - {name: wrong, arguments: {n: 3}, data: {share: 5}}
  - {name: no error, arguments: {n: 3}, error_code: not_found}
  - {name: refused, arguments: {n: 10}, error_code: input_invalid}
  - {name: stale, arguments: {m: 1}}
  - {name: output, arguments: {n: 1}}`})
	wantLines(t, f.test(t, false),
		"passed divide Share this out", "failed divide How are you?: it has only words too common",
		"passed divide part", `failed divide wrong: got {"of":18,"share":6}; want it to contain {"share":5}`,
		"failed divide no error: got the status ok", "passed divide refused", "failed divide stale: got input_invalid",
		"failed divide output: got output_invalid",
		"passed divide ordinary arguments", `failed divide n: 0: execution_failed: the skill crashed; the arguments were {"n":0}`, "passed divide n: 9")
}

func TestEffectsRunOnlyWhenAskedFor(t *testing.T) {
	const tests = "\ntests: [{arguments: {n: 2}}]"
	f := newFolder(t, map[string]string{
		"pay":   "side_effects: write\ndry_run: true\nroles: [clerk]\napproval: {roles: [boss]}" + tests,
		"dear":  "side_effects: costly" + tests,
		"needs": "dependencies: [pay]" + tests,
	})
	wantLines(t, f.test(t, false), "skipped dear case 1", "skipped needs case 1: pay has the side effects", "skipped needs boundary", "skipped pay case 1")
	wantLines(t, f.runs)
	wantLines(t, f.test(t, true), "passed dear", "passed needs", "skipped needs boundary", "passed pay")
	wantLines(t, f.runs, "dear", "pay", "needs", "pay")
}

func TestDrill(t *testing.T) {
	manifests := map[string]string{
		"main":  "fallback_skill: spare",
		"spare": "sensitive: [of]\nfallback_message: Try later.",
		"pay":   "side_effects: write\nroles: [clerk]\napproval: {roles: [boss]}\nhandoff: A person will call.",
		"needs": "dependencies: [pay]",
		"task":  "async: true\nfallback_message: No report today.",
		"flow":  "cancel_policy: rollback\nfallback_message: No flow.\nrun: {steps: [{id: a, skill: main, arguments: {n: 1}}]}",
	}
	for name, c := range map[string]struct {
		drill   Drill
		told    string
		runs    []string
		reached bool
	}{
		"a fallback skill":     {Drill{Skill: "main"}, `{"of":"***","share":9}`, []string{"spare"}, true},
		"a fallback message":   {Drill{Skill: "spare", Code: skill.Timeout}, "Try later.", nil, true},
		"a handoff":            {Drill{Skill: "pay"}, "A person will call.", nil, true},
		"an unknown outcome":   {Drill{Skill: "pay", Code: skill.Timeout}, "outcome_unknown", nil, true},
		"a task":               {Drill{Skill: "task"}, "No report today.", nil, true},
		"a workflow":           {Drill{Skill: "flow"}, "No flow.", nil, true},
		"an effect beforehand": {Drill{Skill: "needs"}, "pay is switched off", nil, false},
		"another effect":       {Drill{Skill: "main", Message: "pay 3"}, "pay is switched off", nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, manifests)
			settings, err := config.Load("", func(string) string { return "" })
			if err != nil {
				t.Fatal(err)
			}
			settings.Apps = map[string]config.App{"shop": {}}
			c.drill.Sources, c.drill.Config = f.Sources, settings
			story, err := c.drill.Run(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(story.Replies[len(story.Replies)-1].Text, c.told) || story.Reached != c.reached || !slices.Equal(f.runs, c.runs) {
				t.Errorf("ran %v and got %+v; want %v and %q", f.runs, story, c.runs, c.told)
			}
		})
	}
}
