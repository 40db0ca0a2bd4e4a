// Package wire holds the messages that agent workers and skill workers exchange.
package wire

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/skill"
)

// Session names one conversation of one app.
type Session struct {
	App string `json:"app"`
	ID  string `json:"id"`
}

// String gives the two subject tokens.
func (s Session) String() string { return s.App + "." + s.ID }

// Check says why the names are not allowed.
func (s Session) Check() error {
	if err := event.CheckName("app", s.App); err != nil {
		return err
	}
	return event.CheckName("session", s.ID)
}

// Instant is a time in microseconds since 1970, which is short to store and quick to read.
type Instant int64

// At converts t.
func At(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Now is the present.
func Now() Instant { return At(time.Now()) }

// Time converts i. The zero Instant gives the zero time.
func (i Instant) Time() time.Time {
	if i == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(i)).UTC()
}

// Add returns i+d.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d.Microseconds()) }

// Call asks one skill version for one call.
type Call struct {
	Session Session `json:"session"`
	Request string  `json:"request"`
	// ID comes from the journal, never from the model, and is the call's idempotency key.
	ID string `json:"id"`
	// Dispatch counts how often the session has sent the call: it sends it again to another version.
	Dispatch  int             `json:"dispatch"`
	Skill     string          `json:"skill"`
	Version   string          `json:"version"`
	Arguments json.RawMessage `json:"arguments"`
	// StartBy is when the call gives up waiting for a worker.
	StartBy Instant `json:"start_by,omitempty"`
	// Claim, if set, is the name under which the call must be claimed before it runs.
	Claim string `json:"claim,omitempty"`

	Agent       string                     `json:"agent,omitempty"`
	Batch       bool                       `json:"batch,omitempty"`
	User        *event.User                `json:"user,omitempty"`
	TraceParent string                     `json:"traceparent,omitempty"`
	Values      map[string]json.RawMessage `json:"values,omitempty"`
	Injected    json.RawMessage            `json:"injected,omitempty"`
	History     []event.Exchange           `json:"history,omitempty"`
	Summary     string                     `json:"summary,omitempty"`

	// Sender is the agent worker that may still be waiting to take the result directly.
	Sender string `json:"sender,omitempty"`
}

// Key tells this dispatch of the call from every other.
func (c *Call) Key() string { return c.ID + "-" + strconv.Itoa(c.Dispatch) }

// ClaimName is the name of the call's claim. A call that needs none can still be voided under it.
func (c *Call) ClaimName() string {
	if c.Claim != "" {
		return c.Claim
	}
	return c.Key()
}

// Expired reports whether the call has waited too long to start.
func (c *Call) Expired(now Instant) bool { return c.StartBy != 0 && now > c.StartBy }

// Report makes the report of the call's outcome.
func (c *Call) Report(o Outcome) Report {
	return Report{Call: c.ID, Dispatch: c.Dispatch, Outcome: &o}
}

// Report is news of a call: its outcome, its progress, or that its version has lost its workers.
type Report struct {
	Call     string   `json:"call"`
	Dispatch int      `json:"dispatch"`
	Outcome  *Outcome `json:"outcome,omitempty"`

	Progress string `json:"progress,omitempty"`
	// ProgressAt orders progress reports, which can overtake each other or come twice.
	ProgressAt Instant `json:"progress_at,omitempty"`

	Stranded bool `json:"stranded,omitempty"`
}

// MaxInlineData is the size of a result's data beyond which it goes to the object store.
const MaxInlineData = 512 << 10

// Outcome is a result, and how it came about.
type Outcome struct {
	skill.Result
	// Object names the stored data, of Size bytes, when it is too large for a message.
	// Data is then empty and Preview holds its start.
	Object  string `json:"object,omitempty"`
	Size    int    `json:"size,omitempty"`
	Preview string `json:"preview,omitempty"`

	Attempts int         `json:"attempts,omitempty"`
	Cached   bool        `json:"cached,omitempty"`
	Usage    event.Usage `json:"usage,omitzero"`
}

// Failure is the outcome of a call that failed.
func Failure(code skill.Code, format string, args ...any) Outcome {
	return Outcome{Result: skill.Failure(code, format, args...)}
}

// NotStarted is the outcome of a call that waited too long for a worker.
func NotStarted(c *Call) Outcome {
	return Failure(skill.ServiceUnavailable, "no worker took the call to %s in time; nothing was done", c.Skill)
}

// Timer wakes a session when one of its calls has waited long enough.
type Timer struct {
	Call string  `json:"call"`
	At   Instant `json:"at"`
	// Approval is set while the call waits for one, which makes the timers the list of open approvals.
	Approval *event.Event `json:"approval,omitempty"`
	// Parentless is set on the approval of a call that has no parent, and so none of a parent's secrets.
	Parentless bool `json:"parentless,omitempty"`
	// Tombstone, on a timer for no call, is the journal sequence of an erased session's last trace.
	Tombstone uint64 `json:"tombstone,omitempty"`
}

// The calls that skillbus answers itself.
const (
	SearchSkills = "search_skills"
	ReadResult   = "read_result"
	RunPlan      = "run_plan"
	TaskResult   = "task_result"
	// ModelPrompt runs a workflow's prompt step. Agent workers serve it as a skill of version 1.0.0.
	ModelPrompt        = "model_prompt"
	ModelPromptVersion = "1.0.0"
)

// Repeated is the type of the live message that answers a repeated request or a recall.
const Repeated event.Type = "repeated"

// Repeat carries a reply that was stored earlier. It is announced but not stored again.
type Repeat struct {
	Type    event.Type `json:"type"`
	Request string     `json:"request"`
	// Reply is the reply's record, as it was first announced.
	Reply json.RawMessage `json:"reply"`
}
