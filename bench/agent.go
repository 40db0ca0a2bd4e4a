package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/chat"
)

// warnings keeps a peer's lines for each turn out of the timing, and its farewells out of the log.
func warnings(ctx context.Context) slog.Handler {
	var level slog.LevelVar
	level.Set(slog.LevelWarn)
	context.AfterFunc(ctx, func() { level.Set(slog.LevelError + 1) })
	return slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &level})
}

var (
	opening = []chat.Message{{Role: chat.System, Text: "You are a helpful assistant. Use the calculate tool for arithmetic."}}
	tools   = []chat.Tool{{
		Name: "calculate", Description: "Evaluate an arithmetic expression.",
		Schema: json.RawMessage(`{"type":"object","properties":{"expression":{"type":"string"}},"required":["expression"]}`),
	}}
)

// steps are a system's own ways to call the model and a tool.
type steps struct {
	model func(history []chat.Message) (chat.Message, error)
	// tool starts a call, and returns what waits for its result.
	tool func(arguments string) (wait func() (string, error), err error)
}

// converse is the agent loop of the bare loop and the peers. It returns the history with the new turn.
func (s steps) converse(history []chat.Message, user string) ([]chat.Message, error) {
	history = append(slices.Clip(history), chat.Message{Role: chat.User, Text: user})
	for {
		answer, err := s.model(history)
		if err != nil {
			return nil, err
		}
		if history = append(history, answer); len(answer.Calls) == 0 {
			return history, nil
		}
		waits := make([]func() (string, error), len(answer.Calls))
		for i, call := range answer.Calls {
			if waits[i], err = s.tool(string(call.Arguments)); err != nil {
				return nil, err
			}
		}
		for i, call := range answer.Calls {
			result, err := waits[i]()
			if err != nil {
				return nil, err
			}
			history = append(history, chat.Message{Role: chat.ToolResult, CallID: call.ID, Text: result})
		}
	}
}

// reply runs the first turn of a session.
func (s steps) reply(user string) (string, error) { return lastText(s.converse(opening, user)) }

func lastText(history []chat.Message, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return history[len(history)-1].Text, nil
}

// llm is skillbus's own model client, so that a model call costs every system the same.
type llm struct{ model.Chain }

func (r *rig) startModel(ctx context.Context) llm {
	client, err := model.New(model.Endpoint{Name: "scripted", BaseURL: r.stub(ctx, "model", 0) + "/v1", Model: "scripted"}, nil, nil)
	if err != nil {
		r.fail(err)
		return llm{}
	}
	r.onClose(client.Close)
	return llm{model.Chain{client}}
}

func (m llm) next(ctx context.Context, history []chat.Message) (chat.Message, error) {
	answer, err := m.Complete(ctx, model.Request{Messages: history, Tools: tools})
	for i := range answer.Message.Calls {
		answer.Message.Calls[i].ID = fmt.Sprintf("call_%d_%d", len(history), i)
	}
	return answer.Message, err
}

// calculate is the tool. It knows A*B and A+B.
func calculate(_ context.Context, arguments string) (string, error) {
	var in struct{ Expression string }
	if err := json.Unmarshal([]byte(arguments), &in); err != nil {
		return "", err
	}
	var a, b int
	var operator rune
	if _, err := fmt.Sscanf(in.Expression, "%d%c%d", &a, &operator, &b); err != nil {
		return "", err
	}
	if operator == '*' {
		return fmt.Sprint(a * b), nil
	}
	return fmt.Sprint(a + b), nil
}
