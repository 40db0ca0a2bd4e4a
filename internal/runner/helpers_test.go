package runner_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

// secret is the value of TOKEN, which every test skill declares.
const secret = "s3cret+t0ken"

// fixture is a skill under test. Change its fields, then open it.
type fixture struct {
	skill.Manifest
	runner.Options
	env map[string]string
	log logBuffer
}

func newFixture(tb testing.TB, run skill.Run) *fixture {
	f := &fixture{env: map[string]string{"TOKEN": secret}}
	f.Manifest = skill.Manifest{Name: "test", Version: "1.0.0", Run: run, SideEffects: skill.Effects{skill.NoOp}, Concurrency: 2}
	f.Options = runner.Options{Dir: tb.TempDir(), Log: slog.New(slog.NewTextHandler(&f.log, nil))}
	f.Getenv = func(name string) (string, bool) {
		value, ok := f.env[name]
		return value, ok
	}
	return f
}

func (f *fixture) load(tb testing.TB) ([]runner.Loaded, error) {
	if f.RequiredEnvVars == nil {
		f.RequiredEnvVars = slices.Collect(maps.Keys(f.env))
	}
	loaded, err := runner.Open(tb.Context(), f.Manifest, f.Options)
	tb.Cleanup(func() {
		for _, l := range loaded {
			if err := l.Runner.Close(); err != nil {
				tb.Errorf("Close: %v", err)
			}
		}
	})
	return loaded, err
}

func (f *fixture) open(tb testing.TB) runner.Runner {
	tb.Helper()
	loaded, err := f.load(tb)
	must(tb, err)
	return loaded[0].Runner
}

func (f *fixture) write(tb testing.TB, name, content string) {
	tb.Helper()
	path := filepath.Join(f.Dir, name)
	must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(tb, os.WriteFile(path, []byte(content), 0o755))
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// await waits for text, since a program's standard error reaches the log apart from its result.
func (b *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !strings.Contains(b.String(), text); <-time.After(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the log lacks %q:\n%s", text, b.String())
		}
	}
}

func newCall(arguments string) *skill.Call {
	return &skill.Call{
		Arguments: json.RawMessage(arguments),
		Context:   skill.Context{App: "shop", SessionID: "s1", RequestID: "r1", CallID: "c1", IdempotencyKey: "k1"},
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// canonical spells JSON in one way, whichever language wrote it.
func canonical(tb testing.TB, data []byte) string {
	tb.Helper()
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		tb.Fatalf("%.200q: %v", data, err)
	}
	out, err := json.Marshal(value)
	must(tb, err)
	return string(out)
}

func wantData(tb testing.TB, got skill.Result, want string) {
	tb.Helper()
	if got.Status != skill.StatusOK || canonical(tb, got.Data) != canonical(tb, []byte(want)) {
		tb.Fatalf("got %s %s %q with data %.300s, want data %.300s", got.Status, got.Code, got.Message, got.Data, want)
	}
}

func wantCode(tb testing.TB, got skill.Result, want skill.Code) {
	tb.Helper()
	if got.Status != skill.StatusError || got.Code != want {
		tb.Fatalf("got %s %s %q with data %.300s, want %s", got.Status, got.Code, got.Message, got.Data, want)
	}
}
