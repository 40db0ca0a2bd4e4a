// Package model makes one call to any OpenAI-compatible endpoint dependable: it repairs what
// providers get wrong, waits out outages, and falls back to other models.
package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sashabaranov/go-openai"
)

const throttleMemory = 10 * time.Second // how long a 429 counts as recent

// Limiter shares an endpoint's requests_per_minute among workers.
type Limiter interface {
	// Wait returns when one more request may go to e. Low requests yield to the others.
	Wait(ctx context.Context, e *Endpoint, low bool) error
}

// Client talks to one endpoint. It is safe for concurrent use.
type Client struct {
	endpoint Endpoint
	identity string // marks echoes, so that they stay behind when the name moves to another model
	limiter  Limiter
	api      *openai.Client
	doer     *doer
	secrets  *strings.Replacer
	breaker  *breaker

	plain, stream form

	throttledUntil atomic.Int64 // Unix nanoseconds
}

// New returns a client with connections and a breaker of its own. The limiter and log may be nil.
func New(e Endpoint, limiter Limiter, log *slog.Logger) (*Client, error) {
	if err := e.Check(); err != nil {
		return nil, fmt.Errorf("model %q: %w", e.Name, err)
	}
	base, _ := url.Parse(e.BaseURL) // Check has read the URL and both openings
	user := base.User
	base.User = nil
	log = cmp.Or(log, slog.New(slog.DiscardHandler)).With("model", e.Name)
	c := &Client{
		endpoint: e,
		identity: fmt.Sprintf("%s:%.4x", e.Name, sha256.Sum256([]byte(base.String()+" "+e.Model))),
		limiter:  limiter,
		breaker:  newBreaker(log),
		doer:     newDoer(e, user),
		secrets:  secretsOf(e, user),
	}
	c.plain.opening, _ = e.opening(false)
	c.stream.opening, _ = e.opening(true)

	config := openai.DefaultConfig(e.APIKey)
	config.BaseURL, config.HTTPClient = base.String(), c.doer
	if e.Azure != nil {
		config.APIType, config.APIVersion = openai.APITypeAzure, e.Azure.APIVersion
		config.AzureModelMapperFunc = func(string) string { return url.PathEscape(cmp.Or(e.Azure.Deployment, e.Model)) }
	}
	c.api = openai.NewClientWithConfig(config)
	var err error
	if c.plain.blank, c.stream.blank, err = c.doer.blankChats(config); err != nil {
		return nil, c.named(err)
	}
	warnIfToolsAreRefused(e, log)
	return c, nil
}

// Throttled reports whether the endpoint is down or has lately refused a request for its rate.
func (c *Client) Throttled() bool {
	return time.Now().UnixNano() < c.throttledUntil.Load() || !c.breaker.closed()
}

// Close drops the idle connections.
func (c *Client) Close() { c.doer.transport.CloseIdleConnections() }

// guard runs one HTTP attempt behind the breaker and the limiter. Its error is a *failure.
func (c *Client) guard(ctx context.Context, low bool, attempt func() error) error {
	return c.breaker.run(func() error {
		if c.limiter != nil && c.endpoint.RequestsPerMinute > 0 {
			if err := c.limiter.Wait(ctx, &c.endpoint, low); err != nil {
				return &failure{kind: abandoned, what: "waiting for requests_per_minute", detail: err.Error()}
			}
		}
		if err := attempt(); err != nil {
			return c.note(ctx, err)
		}
		return nil
	})
}

// note makes err safe to show, and remembers a rate limit.
func (c *Client) note(ctx context.Context, err error) *failure {
	f := asFailure(err)
	f.detail = oneLine(c.secrets.Replace(f.detail))
	switch {
	case ctx.Err() != nil:
		f.kind = abandoned
	case f.kind == noCredit && c.endpoint.RetryInsufficientQuota:
		f.kind = outage
	}
	if f.kind == outage && f.throttle {
		c.throttledUntil.Store(time.Now().Add(max(f.retryAfter, throttleMemory)).UnixNano())
	}
	return f
}

// warnIfToolsAreRefused only warns: a gateway may serve tools under a name for which OpenAI does not.
func warnIfToolsAreRefused(e Endpoint, log *slog.Logger) {
	err := openai.NewReasoningValidator().Validate(openai.ChatCompletionRequest{
		Model: e.Model, ReasoningEffort: e.ReasoningEffort, Tools: make([]openai.Tool, 1),
	})
	if e.ToolCalls != PromptCalls && errors.Is(err, openai.ErrReasoningToolsRequireResponses) {
		log.Warn("OpenAI refuses tools for this model in chat completions; set tool_calls: prompt, or reasoning_effort: none where the model has it")
	}
}

func (c *Client) named(err error) error { return fmt.Errorf("model %q: %w", c.endpoint.Name, err) }
