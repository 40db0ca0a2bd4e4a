package telemetry

import (
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// The outcomes that are no failure. Every other is an error's code.
const (
	ok        = "ok"
	pending   = "pending"
	cancelled = "cancelled"
	// moved is a call that went back to its queue, or on to another version.
	moved = "moved"
	// repeated is a delivery of a call that had ended before.
	repeated = "repeated"
)

func failed(outcome string) bool {
	switch outcome {
	case "", ok, pending, cancelled, moved, repeated:
		return false
	}
	return true
}

// known keeps a code that a skill or a caller made up out of labels, spans and logs.
func known(code string) string {
	switch skill.Code(code) {
	case skill.InputInvalid, skill.Forbidden, skill.NotFound, skill.ServiceUnavailable, skill.Timeout, skill.ExecutionFailed,
		skill.OutputInvalid, skill.QuotaExceeded, skill.Denied, skill.Cancelled, skill.AlreadyDone, skill.OutcomeUnknown,
		event.RequestInvalid, event.Busy, event.ModelFailed, event.RoundLimit:
		return code
	}
	return "other"
}

func callOutcome(o *wire.Outcome) string {
	switch {
	case o == nil:
		return moved
	case o.Status == skill.StatusOK:
		return ok
	case o.Status == skill.StatusPending:
		return pending
	}
	return known(string(o.Code))
}

func turnOutcome(reply *event.Event) string {
	switch {
	case reply.Status == event.Cancelled:
		return cancelled
	case reply.Error != nil:
		return known(reply.Error.Code)
	}
	return ok
}
