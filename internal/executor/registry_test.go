package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func yaml(name, version, builtin string, more ...string) string {
	return fmt.Sprintf("name: %s\nversion: %s\ndescription: Do it.\nside_effects: no_op\nrun: {builtin: %s}\n%s\n",
		name, version, builtin, strings.Join(more, "\n"))
}

func writeSkill(t testing.TB, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// sayers return their own names.
func sayers(names ...string) (builtins []skill.Builtin) {
	for _, name := range names {
		builtins = append(builtins, skill.Func(name, func(context.Context, *skill.Call, struct{}) (string, error) { return name, nil }))
	}
	return builtins
}

func served(name, version string, workers int) func(*catalog.View) bool {
	return func(v *catalog.View) bool {
		found := v.Version(name, version)
		return found != nil && len(found.Workers) == workers
	}
}

// logLines passes on what is logged.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (r *rig) logged(lines logLines, text string) {
	r.Helper()
	for !strings.Contains(receive(r, lines), text) { //nolint:revive // the condition does the work
	}
}

func newLog() (*slog.Logger, logLines) {
	lines := make(logLines, 1000)
	return slog.New(slog.NewTextHandler(lines, nil)), lines
}

func TestBadSkillsAreRefusedWithoutWaitingForNATS(t *testing.T) {
	for want, files := range map[string][]string{
		"a.yaml:6":         {yaml("a", "1.0.0", "one", "timeout_secs: 3")},
		"no builtin":       {yaml("a", "1.0.0", "two")},
		"in a cycle":       {yaml("a", "1.0.0", "one", "dependencies: [b]"), yaml("b", "1.0.0", "one", "dependencies: [a]")},
		"1.0.0 is also in": {yaml("a", "1.0.0", "one"), yaml("a", "1.0.0", "one")},
	} {
		sources := Sources{Builtins: sayers("one")}
		for _, text := range files {
			sources.Paths = append(sources.Paths, t.TempDir())
			writeSkill(t, sources.Paths[len(sources.Paths)-1], "a", text)
		}
		err := Run(t.Context(), bus.Options{URL: "nats://%"}, Options{Sources: sources})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestAUsersSkillReplacesAnEmbeddedOne(t *testing.T) {
	dir := t.TempDir()
	writeSkill(t, dir, "a", yaml("a", "0.1.0", "one"))
	skills, err := Load(t.Context(), Sources{Paths: []string{dir, dir}, Builtins: sayers("one"), FS: fstest.MapFS{
		"a/skill.yaml": {Data: []byte(yaml("a", "1.0.0", "one"))}, "b/skill.yaml": {Data: []byte(yaml("b", "1.0.0", "one"))},
	}})
	if err != nil || len(skills) != 2 || skills[0].ref != "a@0.1.0" || skills[1].ref != "b@1.0.0" {
		t.Errorf("loaded %v, with error %v", skills, err)
	}
}

func TestASkillWaitsForThoseItNames(t *testing.T) {
	r, first, second := newRig(t), t.TempDir(), t.TempDir()
	writeSkill(t, first, "work", yaml("work", "1.0.0", "one", "dependencies: [middle]"))
	writeSkill(t, first, "middle", yaml("middle", "1.0.0", "one", "dependencies: [base]"))
	writeSkill(t, second, "base", yaml("base", "1.0.0", "one"))
	log, lines := newLog()
	r.start(Options{Sources: Sources{Paths: []string{first}, Builtins: sayers("one"), Log: log}})
	r.logged(lines, "middle needs the skill base")
	equal(t, "the number of skills", len(r.catalog.View().Skills), 0)
	r.start(Options{Sources: Sources{Paths: []string{second}, Builtins: sayers("one")}})
	r.await(served("work", "1.0.0", 1))

	before := r.catalog.View().Version("work", "1.0.0").Manifest
	r.must(r.catalog.Remove(r.ctx, "work", "1.0.0"))
	r.await(func(v *catalog.View) bool { // it may be back before any view shows it gone
		return v.Skill("work") == nil || v.Version("work", "1.0.0").Manifest != before
	})
	r.await(served("work", "1.0.0", 1))
}

func TestEditsTakeEffectAndLoseNoCall(t *testing.T) {
	r, g, dir := newRig(t), newGate(), t.TempDir()
	log, lines := newLog()
	writeSkill(t, dir, "work", yaml("work", "1.0.0", "work"))
	writeSkill(t, dir, "other", yaml("other", "1.0.0", "one"))
	builtins := append(sayers("one", "two"), newBackend(skill.Manifest{}, g.pass).Builtins...)
	r.start(Options{Sources: Sources{Paths: []string{dir}, Builtins: builtins, Log: log}, Watch: true})
	running := r.send(r.call(`{}`))
	receive(r, g.entered)

	writeSkill(t, dir, "work", yaml("work", "1.0.0", "one", "summary: edited"))
	r.logged(lines, "skill=work@1.0.0")
	r.await(func(v *catalog.View) bool { return v.Version("work", "1.0.0").Summary == "edited" })
	equal(t, "the data after an edit", string(r.ask(r.call(`{}`), "").Data), `"one"`)

	for broken, why := range map[string]string{"nonsense: 1": "work.yaml:6", "fallback_skill: other\ninput_schema: 3": "input_schema"} {
		writeSkill(t, dir, "work", yaml("work", "1.0.0", "two", broken))
		r.logged(lines, why)
		equal(t, "the data after a broken edit", string(r.ask(r.call(`{}`), "").Data), `"one"`)
	}

	writeSkill(t, dir, "work", yaml("work", "1.1.0", "two"))
	r.await(served("work", "1.1.0", 1))
	r.await(served("work", "1.0.0", 0))
	equal(t, "the new version's data", string(r.ask(r.call(`{}`, func(c *wire.Call) { c.Version = "1.1.0" }), "").Data), `"two"`)
	close(g.open)
	r.outcome(running, "")

	r.must(os.Remove(filepath.Join(dir, "other.yaml")))
	r.await(func(v *catalog.View) bool { return v.Skill("other") == nil })
}

func TestAnEditedPythonFileReloadsUnlessItIsBroken(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is absent")
	}
	r, dir := newRig(t), t.TempDir()
	log, lines := newLog()
	returns := func(expression string) {
		r.must(os.WriteFile(filepath.Join(dir, "work.py"), []byte("def execute(arguments, context):\n    return "+expression+"\n"), 0o600))
	}
	answer := func() string { return string(r.ask(r.call(`{}`), "").Data) }
	returns("1")
	writeSkill(t, dir, "work", "name: work\nversion: 1.0.0\ndescription: Do it.\n")
	r.start(Options{Sources: Sources{Paths: []string{dir}, Log: log}, Watch: true})
	equal(t, "the first answer", answer(), "1")
	returns("(22")
	r.logged(lines, "work.py does not compile")
	equal(t, "the answer after a broken edit", answer(), "1")
	returns("22")
	for answer() != "22" { //nolint:revive // ends once the edit is served, or the rig gives up
	}
}

func TestWhatTheWorkerWritesIsNoEdit(t *testing.T) {
	dir := t.TempDir()
	data := filepath.Join(dir, "data")
	before := stampOf([]string{dir}, []string{data})
	if err := errors.Join(os.Mkdir(data, 0o700), os.WriteFile(filepath.Join(dir, "worker.log"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	writeSkill(t, data, "stream", "")
	equal(t, "the stamp", stampOf([]string{dir}, []string{data}), before)
}
