package executor

import (
	"context"
	"fmt"
	"strings"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Skill is one version of a skill, ready to run.
type Skill struct {
	skill.Manifest

	ref           string
	runner        runner.Runner
	input, output *schema.Schema
}

func newSkill(l runner.Loaded) (s *Skill, err error) {
	s = &Skill{Manifest: l.Manifest, runner: l.Runner, ref: catalog.Ref(l.Manifest.Name, l.Manifest.Version)}
	if s.input, err = schema.Compile(s.InputSchema); err != nil {
		return nil, fmt.Errorf("skill %s: input_schema: %w", s.Name, err)
	}
	if len(s.OutputSchema) > 0 && s.Run.Steps == nil { // a workflow's output is made by the session
		if s.output, err = schema.Compile(s.OutputSchema); err != nil {
			return nil, fmt.Errorf("skill %s: output_schema: %w", s.Name, err)
		}
	}
	return s, nil
}

// Close ends the skill's processes.
func (s *Skill) Close() error { return s.runner.Close() }

// Try puts one call through the checks, retries and masking, with no broker. It knows no claim,
// quota, cache or breaker.
func (s *Skill) Try(ctx context.Context, call skill.Call) wire.Outcome {
	r := run{skill: s, call: call}
	if err := r.conform(); err != nil {
		return r.outcome(invalid(err))
	}
	result, _ := r.retry(ctx, nil, func(ctx context.Context) (skill.Result, error) { return r.attempt(ctx), nil })
	return r.outcome(result)
}

// effectful is false for a workflow: here only its arguments are checked, and each step is a call of its own.
func (s *Skill) effectful() bool { return s.Effectful() && s.Run.Steps == nil }

// repeatable reports whether an attempt may follow one whose end is not known.
func (s *Skill) repeatable() bool { return !s.effectful() || s.Idempotent }

// callOf gives a queued call the form that its skill sees.
func callOf(c *wire.Call) skill.Call {
	x := skill.Context{
		App: c.Session.App, SessionID: c.Session.ID, RequestID: c.Request, CallID: c.ID, IdempotencyKey: c.ID,
		User: c.User, UserID: userID(c), TraceParent: c.TraceParent,
		Values: c.Values, Injected: c.Injected, History: c.History, Summary: c.Summary,
	}
	_, rest, _ := strings.Cut(c.TraceParent, "-") // version-trace-parent-flags
	x.TraceID, _, _ = strings.Cut(rest, "-")
	return skill.Call{Arguments: c.Arguments, Context: x}
}

func userID(c *wire.Call) string {
	if c.User == nil {
		return ""
	}
	return c.User.ID
}
