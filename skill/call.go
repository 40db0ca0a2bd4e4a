package skill

import (
	"encoding/json"
	"time"

	"github.com/skillbus/skillbus/event"
)

// Context is what a call is told beside its arguments. It is read-only.
type Context struct {
	App       string      `json:"app"`
	SessionID string      `json:"session_id"`
	RequestID string      `json:"request_id"`
	CallID    string      `json:"call_id"`
	UserID    string      `json:"user_id,omitempty"`
	User      *event.User `json:"user,omitempty"`
	TraceID   string      `json:"trace_id,omitempty"`
	// TraceParent is the W3C header value that continues the trace in another service.
	TraceParent string `json:"traceparent,omitempty"`
	// IdempotencyKey is the same for every attempt at the call.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Deadline is when this attempt should end. It is stopped a little later.
	Deadline time.Time `json:"deadline,omitzero"`
	// DryRun asks the skill to change nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Checkpoint is the last one that an earlier attempt saved.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	// Values holds what the session's earlier calls put in NextContext.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// Injected holds the fields that the manifest's injects name, by skill and then by field.
	Injected json.RawMessage `json:"injected,omitempty"`
	// History holds the manifest's context_turns most recent turns, oldest first.
	History []event.Exchange `json:"history,omitempty"`
	// Summary covers the turns that have left the history, if the manifest sets context_summary.
	Summary string `json:"summary,omitempty"`
}

// Call is one attempt at a skill call.
type Call struct {
	Arguments json.RawMessage `json:"arguments"`
	Context   Context         `json:"context"`
	// Reporter receives progress and checkpoints. With none, as in a unit test, they are dropped.
	Reporter Reporter `json:"-"`

	summary string
	next    map[string]any
}

// Reporter carries news of a running call back to the worker.
type Reporter interface {
	Progress(text string)
	Checkpoint(state json.RawMessage) error
}

// Progress tells the caller how a long call is going.
func (c *Call) Progress(text string) {
	if c.Reporter != nil {
		c.Reporter.Progress(text)
	}
}

// Checkpoint stores state durably. A later attempt, on any worker, finds it in Context.Checkpoint.
func (c *Call) Checkpoint(state any) error {
	data, err := json.Marshal(state)
	if err != nil || c.Reporter == nil {
		return err
	}
	return c.Reporter.Checkpoint(data)
}

// SetSummary sets the result's Summary.
func (c *Call) SetSummary(text string) { c.summary = text }

// SetValue adds to the result's NextContext.
func (c *Call) SetValue(name string, value any) {
	if c.next == nil {
		c.next = map[string]any{}
	}
	c.next[name] = value
}
