package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxMessageBytes = 2 << 10
	maxLoggedBytes  = 16 << 10
	maxRefusalBytes = 1 << 20
	byteOrderMark   = "\uFEFF"
)

var tooLarge = skill.Failure(skill.OutputInvalid, "the output is larger than %d MB", MaxResultBytes>>20)

// interrupted is the result of an attempt whose context has ended.
func interrupted(ctx context.Context) skill.Result {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return skill.Failure(skill.Timeout, "the skill did not finish in time")
	}
	return skill.Failure(skill.Cancelled, "the call was cancelled")
}

// logOf is the log for lines about a call.
func (s *setup) logOf(call *skill.Call) *slog.Logger {
	c := &call.Context
	return s.Log.With(append(telemetry.About(wire.Session{App: c.App, ID: c.SessionID}, c.RequestID, c.TraceParent), "call", c.CallID)...)
}

// fail gives the model the message and the log the cause. Once ctx has ended, that is the cause.
func (s *setup) fail(ctx context.Context, call *skill.Call, code skill.Code, message string, cause any) skill.Result {
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	s.logOf(call).Warn(message, "cause", s.vars.loggable(cause))
	return skill.Failure(code, "%s", message)
}

// accept checks an envelope that a skill's own code made, and makes its words fit for the model.
func (s *setup) accept(r skill.Result) skill.Result {
	size := len(r.Data) + len(r.Summary)
	for name, value := range r.NextContext {
		size += len(name) + len(value)
	}
	switch {
	case size > MaxResultBytes:
		return tooLarge
	case r.Status == skill.StatusOK, r.Status == skill.StatusPending:
		return skill.Result{Status: r.Status, Data: r.Data, Summary: r.Summary, NextContext: r.NextContext}
	case r.Status != skill.StatusError:
		return skill.Failure(skill.OutputInvalid, "the result's status is not ok, error or pending")
	case r.Code == "":
		r.Code = skill.ExecutionFailed
	}
	r.Code = skill.Code(s.vars.hide(string(r.Code), maxMessageBytes))
	r.Message = s.vars.hide(r.Message, maxMessageBytes)
	r.Suggestion = s.vars.hide(r.Suggestion, maxMessageBytes)
	return r
}

// asData takes output for JSON if it is, and otherwise for text. No output is null.
func asData(output []byte) json.RawMessage {
	output = cleanText(output)
	trimmed := bytes.TrimSpace(output)
	switch {
	case len(trimmed) == 0:
		return json.RawMessage("null")
	case json.Valid(trimmed):
		return trimmed
	}
	return jsonpath.Append(nil, strings.TrimRight(string(output), "\r\n"))
}

func cleanText(text []byte) []byte {
	return bytes.ToValidUTF8(bytes.TrimPrefix(text, []byte(byteOrderMark)), []byte("\uFFFD"))
}
