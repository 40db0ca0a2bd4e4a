// Package event defines the messages that a service exchanges with skillbus: requests and control
// messages in, events and deltas out. docs/protocol.md says which subject carries each.
package event

import (
	"encoding/json"
	"time"
)

// Type tells events apart. A reader skips the types that it does not know.
type Type string

// The public event types.
const (
	Accepted         Type = "accepted"
	CallStarted      Type = "call_started"
	CallFinished     Type = "call_finished"
	ApprovalNeeded   Type = "approval_needed"
	ApprovalResolved Type = "approval_resolved"
	ApprovalRefused  Type = "approval_refused"
	Progress         Type = "progress"
	Reply            Type = "reply"
)

// Public reports whether t is one of the types above, and not a record that is internal to skillbus.
func (t Type) Public() bool {
	switch t {
	case Accepted, CallStarted, CallFinished, ApprovalNeeded, ApprovalResolved, ApprovalRefused, Progress, Reply:
		return true
	}
	return false
}

// Event is one thing that happened in a session. Type says which fields are set.
type Event struct {
	Type    Type   `json:"type"`
	Request string `json:"request,omitempty"`

	// Calls is set on CallStarted and CallFinished.
	Calls []Call `json:"calls,omitempty"`

	// The approval and progress events name one call.
	Call      string          `json:"call,omitempty"`
	Skill     string          `json:"skill,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Injected  json.RawMessage `json:"injected,omitempty"`
	User      *User           `json:"user,omitempty"`
	Roles     []string        `json:"roles,omitempty"` // who may approve
	Expires   time.Time       `json:"expires,omitzero"`
	Approved  *bool           `json:"approved,omitempty"`
	By        *User           `json:"by,omitempty"`

	// Text is a reply's answer, a call's progress, or the reason for a denial or a refusal.
	Text string `json:"text,omitempty"`

	Status   Status          `json:"status,omitempty"`
	Error    *Error          `json:"error,omitempty"`
	Usage    Usage           `json:"usage,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// Data is a direct skill's result, or a structured answer.
	Data json.RawMessage `json:"data,omitempty"`
	// DataObject replaces Data that is too large for a message. The client fetches it.
	DataObject string `json:"data_object,omitempty"`
	// Tasks lists the async calls that the turn started. Each gets a reply of its own.
	Tasks []string `json:"tasks,omitempty"`
	// Parent is set on a task's reply, and names the request that started it.
	Parent string `json:"parent,omitempty"`
}

// Call is a skill call as a caller sees it.
type Call struct {
	ID    string `json:"id"`
	Skill string `json:"skill"`
	// Arguments is set on CallStarted, with sensitive fields masked. Long ones are left out.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// ErrorCode is set on CallFinished if the call failed.
	ErrorCode string `json:"error_code,omitempty"`
}

// Status is how a request ended.
type Status string

// The statuses of a reply.
const (
	OK        Status = "ok"
	Failed    Status = "error"
	Cancelled Status = "cancelled"
	Rejected  Status = "rejected"
)

// Error says why a request was not answered.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// The error codes of a turn. A direct skill request carries the skill's own code.
const (
	RequestInvalid = "request_invalid"
	Busy           = "busy"
	QuotaExceeded  = "quota_exceeded"
	ModelFailed    = "model_failed"
	RoundLimit     = "round_limit"
)

// Usage counts model tokens.
type Usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

// Plus returns the sum of both.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.PromptTokens + v.PromptTokens, u.CompletionTokens + v.CompletionTokens, u.TotalTokens + v.TotalTokens}
}

// Delta is a piece of an answer that is still being written. A higher Attempt starts the text
// again, and the reply's text is final.
type Delta struct {
	Request string `json:"request"`
	Attempt int    `json:"attempt"`
	// Offset counts the UTF-8 bytes of this attempt's earlier deltas.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
}
