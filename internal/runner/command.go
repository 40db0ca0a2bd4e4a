package runner

import (
	"context"
	"encoding/json"
	"io"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

// command runs one process for each call.
type command struct{ *program }

func newCommand(s *setup) (Runner, error) {
	p, err := newProgram(s, s.manifest.Run.Command)
	return command{p}, err
}

func (r command) Run(ctx context.Context, call *skill.Call) skill.Result {
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	c, err := r.start(ctx)
	if err != nil {
		return r.cannotStart(ctx, call, err)
	}
	defer c.stop()
	defer context.AfterFunc(ctx, c.stop)()

	input := inputLine(call)
	go func() {
		_, _ = c.Stdin.Write(input) // the program need not read it
		_ = c.Stdin.Close()
	}()
	output, err := io.ReadAll(io.LimitReader(c.Stdout, MaxResultBytes+1))
	if len(output) > MaxResultBytes {
		return tooLarge
	}
	if err == nil {
		select {
		case <-c.Done():
			err = c.Wait()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err == nil {
		return r.accept(skill.OK(asData(output)))
	}

	var own skill.Result
	if ctx.Err() == nil && json.Unmarshal(cleanText(output), &own) == nil && own.Code != "" {
		return r.accept(skill.Result{Status: skill.StatusError, Code: own.Code, Message: own.Message, Suggestion: own.Suggestion})
	}
	r.logLine("stdout", output)
	return r.fail(ctx, call, skill.ExecutionFailed, "the skill's program failed", err)
}

// inputLine is what a program reads for a call.
func inputLine(call *skill.Call) []byte { return append(jsonpath.Append(nil, call), '\n') }
