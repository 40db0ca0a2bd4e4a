// Package skilltest is `skillbus skills lint` and `skillbus skills test` for skills written in Go,
// whose code only their own `go test` has. It needs no broker.
package skilltest

import (
	"log/slog"
	"testing"

	"github.com/skillbus/skillbus/internal/authoring/lint"
	"github.com/skillbus/skillbus/internal/authoring/rehearse"
	"github.com/skillbus/skillbus/skill"
)

// Config says what to test.
type Config struct {
	// Paths are manifests, skills' folders, or folders of them.
	Paths []string
	// Builtins are the functions that the manifests name.
	Builtins []skill.Builtin
	// Effectful also runs the cases of skills that are not no_op.
	Effectful bool
}

// Run logs what lint finds, and makes a subtest of each trigger, case and boundary input.
func Run(t *testing.T, c Config) {
	t.Helper()
	for _, finding := range lint.Paths(c.Paths, c.Builtins, nil).Findings {
		t.Log(finding)
	}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	checks, err := rehearse.Test(t.Context(), rehearse.Sources{Paths: c.Paths, Builtins: c.Builtins, Log: log}, c.Effectful)
	if err != nil {
		t.Fatal(err)
	}
	for _, check := range checks {
		t.Run(check.Skill+"/"+check.Kind+"/"+check.Name, func(t *testing.T) {
			switch check.Status {
			case rehearse.Failed:
				t.Error(check.Detail)
			case rehearse.Skipped:
				t.Skip(check.Detail)
			}
		})
	}
}
