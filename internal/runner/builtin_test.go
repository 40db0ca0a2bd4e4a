package runner_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

func openBuiltin(t *testing.T, run func(context.Context, *skill.Call) (skill.Result, error)) runner.Runner {
	f := newFixture(t, skill.Run{Builtin: "it"})
	f.Builtins = []skill.Builtin{{Name: "it", Run: run}}
	return f.open(t)
}

func TestBuiltinLeftBehindReportsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	resume, late := make(chan struct{}), make(chan error)
	r := openBuiltin(t, func(_ context.Context, call *skill.Call) (skill.Result, error) {
		cancel()
		<-resume
		call.Progress("late")
		late <- call.Checkpoint("late")
		return skill.OK(nil), nil
	})
	call, got := newCall(`{}`), make(reports, 2)
	call.Reporter = got
	wantCode(t, r.Run(ctx, call), skill.Cancelled)
	close(resume)
	if err := <-late; err == nil || len(got) > 0 {
		t.Errorf("Checkpoint returned %v, and %d reports arrived", err, len(got))
	}
}

func TestBuiltinThatExitsItsGoroutine(t *testing.T) {
	r := openBuiltin(t, func(context.Context, *skill.Call) (skill.Result, error) {
		runtime.Goexit()
		return skill.OK(nil), nil
	})
	wantCode(t, r.Run(t.Context(), newCall(`{}`)), skill.ExecutionFailed)
}
