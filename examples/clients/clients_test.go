package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/dev"
)

func TestExamples(t *testing.T) {
	for _, name := range []string{"LLM_BASE_URL", "LLM_MODEL", "LLM_API_KEY"} {
		t.Setenv(name, "")
	}
	t.Setenv("SKILLBUS_KEY", "the-key-of-the-shop")
	config := filepath.Join(t.TempDir(), "skillbus.yaml")
	if err := os.WriteFile(config, []byte(`gateway: {apps: {shop: {keys: ["${SKILLBUS_KEY}"]}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	d, err := dev.Start(ctx, dev.Options{NATS: bus.Options{Log: bustest.Log(t)}, Data: t.TempDir(), Config: config, HTTP: []string{"127.0.0.1:0"}})
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	t.Setenv("SKILLBUS_URL", d.URL)
	t.Setenv("NATS_URL", d.NATS.URL)

	const answer = "500 * 4 = 2000"
	for _, example := range []struct {
		command     string
		needs, want []string
	}{
		{"go run .", []string{"go", "version"}, []string{"calling calculate", answer}},
		{"python3 ask.py", []string{"python3", "--version"}, []string{answer}},
		{"python3 openai_chat.py", []string{"python3", "-c", "import importlib.metadata as m; m.version('openai')"}, []string{answer}},
		{"node follow.mjs", []string{"node", "--version"}, []string{"calling calculate", answer}},
		{"sh ask.sh", []string{"sh", "-c", "curl --version"}, []string{answer, "42", "stored"}},
	} {
		t.Run(example.command, func(t *testing.T) {
			if exec.Command(example.needs[0], example.needs[1:]...).Run() != nil {
				t.Skipf("%q fails here", example.needs)
			}
			argv := strings.Fields(example.command)
			out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
			for _, part := range example.want {
				if err != nil || !strings.Contains(string(out), part) {
					t.Fatalf("want %q, got %v:\n%s", part, err, out)
				}
			}
		})
	}
}
