package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
)

const (
	firstPause   = 200 * time.Millisecond
	longestPause = 4 * time.Second // short, as the breaker keeps waiting requests off the wire
	maxFlukes    = 3
)

// Chain is a model and its fallbacks, in order.
type Chain []*Client

// Request asks for the next message of a conversation.
type Request struct {
	Messages []chat.Message
	Tools    []chat.Tool
	// OutputSchema asks for a JSON answer. The caller validates it.
	OutputSchema json.RawMessage
	// Wait is how long to keep trying after the first failure. Zero is one pass over the chain.
	Wait time.Duration
	// Low marks batch and shadow work for the Limiter.
	Low bool
	// OnText, if set, asks for a stream and gets the answer's text on the caller's goroutine, with
	// its offset in bytes. Attempts count from 1. A higher one starts the text again, and may be empty.
	OnText func(attempt, offset int, text string)
}

// Answer is a model's message. Its calls have no ids yet.
type Answer struct {
	Message chat.Message
	Usage   event.Usage // of all attempts
	Model   string      // the Endpoint.Name that wrote Message
}

// Complete returns the first usable answer of the chain. Beside an error, the Answer holds the
// partial text and the usage spent. When ctx ends, the error is ctx.Err().
func (c Chain) Complete(ctx context.Context, r Request) (Answer, error) {
	if len(c) == 0 {
		return Answer{}, errors.New("no model is configured")
	}
	call := completion{Request: r, candidates: make([]candidate, len(c))}
	call.answer.Message.Role = chat.Assistant
	for i, client := range c {
		call.candidates[i] = candidate{Client: client, messages: r.Messages}
	}
	if r.OnText != nil {
		call.typist = &typist{onText: r.OnText, attempt: 1, holdJSON: len(r.Tools) > 0 || len(r.OutputSchema) > 0}
	}
	err := call.run(ctx)
	return call.answer, err
}

// completion is one Complete under way.
type completion struct {
	Request
	candidates []candidate
	typist     *typist // nil unless streaming
	answer     Answer
}

// candidate is one model's standing in a completion.
type candidate struct {
	*Client
	messages  []chat.Message // those that may fit its context
	err       error
	flukes    int
	notBefore time.Time
	hopeless  bool
}

func (c *completion) run(ctx context.Context) error {
	var pauses backoff.BackOff
	var deadline time.Time
	for {
		for i := range c.candidates {
			m := &c.candidates[i]
			if m.hopeless || m.err != nil && time.Now().Before(m.notBefore) {
				continue
			}
			switch err := c.ask(ctx, m); {
			case err == nil:
				return nil
			case ctx.Err() != nil:
				return ctx.Err()
			case is(err, unfinished):
				return m.named(err)
			default:
				m.failed(asFailure(err))
			}
		}
		now := time.Now()
		if pauses == nil {
			deadline = now.Add(c.Wait)
			pauses = backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstPause),
				backoff.WithMaxInterval(longestPause), backoff.WithMaxElapsedTime(0))
		}
		left, held := deadline.Sub(now), c.heldFor(now)
		if left <= 0 || held < 0 || held > left {
			return c.giveUp()
		}
		select {
		case <-time.After(min(held+pauses.NextBackOff(), left)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ask makes one attempt, and a smaller one each time that the context proves too long.
func (c *completion) ask(ctx context.Context, m *candidate) error {
	for ctx.Err() == nil {
		err := m.guard(ctx, c.Low, func() error { return c.attempt(ctx, m) })
		if !is(err, tooLong) {
			return err
		}
		shorter := dropOldTurns(m.messages)
		if len(shorter) == len(m.messages) {
			return err
		}
		m.messages = shorter
	}
	return ctx.Err()
}

func (c *completion) attempt(ctx context.Context, m *candidate) error {
	r := &reply{typist: c.typist}
	c.typist.begin()
	err := m.doer.chat(ctx, m.formFor(&c.Request).blank, func(b []byte) []byte { return m.appendBody(b, &c.Request, m.messages) }, r)
	var message chat.Message
	if err == nil {
		message, err = r.message(&c.Request, m.endpoint.ToolCalls == PromptCalls, m.identity)
	}
	if err == nil || is(err, unfinished) {
		c.typist.settle(message.Text)
	} else {
		message = chat.Message{Role: chat.Assistant, Text: c.typist.shown()}
	}
	c.answer = Answer{Message: message, Usage: c.answer.Usage.Plus(r.usage), Model: m.endpoint.Name}
	return err
}

func (m *candidate) failed(f *failure) {
	if m.err == nil || !f.unsent { // the model's own words say more than the breaker's
		m.err = m.named(f)
	}
	m.notBefore = time.Now().Add(f.retryAfter)
	if f.kind == fluke {
		m.flukes++
	}
	m.hopeless = m.flukes >= maxFlukes || f.kind != outage && f.kind != fluke && f.kind != abandoned
}

// heldFor is the time until some model may be asked again, or -1 if none is worth asking.
func (c *completion) heldFor(now time.Time) time.Duration {
	least := time.Duration(-1)
	for _, m := range c.candidates {
		if held := max(m.notBefore.Sub(now), 0); !m.hopeless && (least < 0 || held < least) {
			least = held
		}
	}
	return least
}

func (c *completion) giveUp() error {
	err := c.candidates[0].err
	for _, m := range c.candidates[1:] {
		err = fmt.Errorf("%w; %w", err, m.err)
	}
	return err
}

// dropOldTurns drops the older half of the earlier turns, and keeps every system message.
func dropOldTurns(messages []chat.Message) []chat.Message {
	var starts []int
	for i, m := range messages {
		if m.Role == chat.User {
			starts = append(starts, i)
		}
	}
	if len(starts) == 0 {
		return messages
	}
	cut := starts[len(starts)/2]
	kept := slices.DeleteFunc(slices.Clone(messages[:cut]), func(m chat.Message) bool { return m.Role != chat.System })
	return append(kept, messages[cut:]...)
}
