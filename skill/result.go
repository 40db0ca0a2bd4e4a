package skill

import (
	"encoding/json"
	"fmt"
)

// Status is how a call ended, or that it goes on elsewhere.
type Status string

// The statuses.
const (
	StatusOK      Status = "ok"
	StatusError   Status = "error"
	StatusPending Status = "pending"
)

// Result is the envelope that every call ends in.
type Result struct {
	Status Status `json:"status"`

	Data json.RawMessage `json:"data,omitempty"`
	// Summary is shown to the model before the data, and survives when the data is shortened.
	Summary string `json:"summary,omitempty"`
	// NextContext reaches the session's later calls as Context.Values.
	NextContext map[string]json.RawMessage `json:"next_context,omitempty"`

	Code       Code   `json:"error_code,omitempty"`
	Message    string `json:"message,omitempty"`
	Suggestion string `json:"suggestion,omitempty"`
}

// OK is a successful result.
func OK(data json.RawMessage) Result { return Result{Status: StatusOK, Data: data} }

// Failure is a failed result.
func Failure(code Code, format string, args ...any) Result {
	return Result{Status: StatusError, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Code names a kind of failure. A skill may use codes of its own, which are treated like NotFound.
type Code string

// The codes that skillbus acts on.
const (
	InputInvalid       Code = "input_invalid"
	Forbidden          Code = "forbidden"
	NotFound           Code = "not_found"
	ServiceUnavailable Code = "service_unavailable" // nothing was done
	Timeout            Code = "timeout"
	ExecutionFailed    Code = "execution_failed"
	OutputInvalid      Code = "output_invalid"
	QuotaExceeded      Code = "quota_exceeded"
	Denied             Code = "denied"
	Cancelled          Code = "cancelled"
	AlreadyDone        Code = "already_done"
	OutcomeUnknown     Code = "outcome_unknown" // an effect may or may not have happened
)

// Transient reports whether another attempt might succeed.
func (c Code) Transient() bool {
	return c == ServiceUnavailable || c == Timeout || c == ExecutionFailed
}

// Fault reports whether the skill is to blame, as breakers and canaries count it.
func (c Code) Fault() bool { return c.Transient() || c == OutputInvalid || c == OutcomeUnknown }

// Error is how a Go skill fails with a code. The model reads its message and suggestion.
type Error struct {
	Code       Code
	Message    string
	Suggestion string
}

// Errorf makes an [Error].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }
