package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/skillbus/skillbus/internal/stack"
	"github.com/skillbus/skillbus/skill"
)

// builtin runs a Go function that was compiled into the worker.
type builtin struct {
	stateless
	*setup
	run func(context.Context, *skill.Call) (skill.Result, error)
}

func newBuiltin(s *setup) (Runner, error) {
	name := s.manifest.Run.Builtin
	i := slices.IndexFunc(s.Builtins, func(b skill.Builtin) bool { return b.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("this worker has no builtin named %q", name)
	}
	return &builtin{setup: s, run: s.Builtins[i].Run}, nil
}

// Run gives the function a goroutine and a call of its own: one that ignores ctx is left behind.
func (b *builtin) Run(ctx context.Context, call *skill.Call) skill.Result {
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	done := make(chan skill.Result, 1)
	go b.attempt(ctx, bound(ctx, call), done)
	select {
	case result := <-done:
		return result
	case <-ctx.Done():
		return interrupted(ctx)
	}
}

func (b *builtin) attempt(ctx context.Context, call *skill.Call, done chan<- skill.Result) {
	stack.Grow()
	returned := false
	defer func() {
		if !returned { // a panic, or runtime.Goexit
			done <- b.fail(ctx, call, skill.ExecutionFailed, "the skill crashed", fmt.Sprintf("%v\n%s", recover(), debug.Stack()))
		}
	}()
	result, err := b.run(ctx, call)
	returned = true
	switch {
	case err != nil:
		done <- b.fail(ctx, call, skill.ExecutionFailed, "the skill failed", err)
	case len(result.Data) > 0 && len(result.Data) <= MaxResultBytes && !json.Valid(result.Data):
		done <- skill.Failure(skill.OutputInvalid, "the output is not JSON")
	default:
		done <- b.accept(result)
	}
}

// bound copies a call for code that may outlast the attempt. The copy reports nothing once ctx
// has ended, so it cannot overwrite a later attempt's checkpoint.
func bound(ctx context.Context, call *skill.Call) *skill.Call {
	own := *call
	if call.Reporter != nil {
		own.Reporter = boundReporter{ctx, call.Reporter}
	}
	return &own
}

type boundReporter struct {
	ctx context.Context
	to  skill.Reporter
}

func (r boundReporter) Progress(text string) {
	if r.ctx.Err() == nil {
		r.to.Progress(text)
	}
}

func (r boundReporter) Checkpoint(state json.RawMessage) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	return r.to.Checkpoint(state)
}
