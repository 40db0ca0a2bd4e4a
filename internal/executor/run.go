package executor

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/skillbus/skillbus/internal/redact"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// run is the attempts at one call.
type run struct {
	skill *Skill
	call  skill.Call
	// attempts counts those begun, on this worker and on earlier owners of the claim.
	attempts int
	// unsure is set while one of them may have had an effect that no result accounts for.
	unsure bool
}

func (r *run) conform() error {
	arguments, err := r.skill.input.Conform(r.call.Arguments)
	if err == nil {
		r.call.Arguments = arguments
	}
	return err
}

func invalid(err error) skill.Result { return skill.Failure(skill.InputInvalid, "%v", err) }

var cancelled = skill.Failure(skill.Cancelled, "the call was cancelled")

// retry calls attempt until its result is final, and returns the last result. An error from attempt
// means that it did not start, and ends the retries. Closing hurry cuts a pause short.
func (r *run) retry(ctx context.Context, hurry <-chan struct{}, attempt func(context.Context) (skill.Result, error)) (last skill.Result, err error) {
	var pauses backoff.BackOff // made at the first failure, as most calls have none
	for ctx.Err() == nil {
		result, err := attempt(ctx)
		if err != nil {
			return last, err
		}
		last = result
		if !last.Code.Transient() || r.attempts >= r.skill.Retry.MaxAttempts || r.unsure && !r.skill.repeatable() {
			return last, nil
		}
		if pauses == nil {
			first := r.skill.Retry.Initial.Duration()
			pauses = backoff.NewExponentialBackOff(backoff.WithInitialInterval(first), backoff.WithMultiplier(2),
				backoff.WithMaxInterval(max(first, time.Minute)), backoff.WithMaxElapsedTime(0))
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-hurry:
		case <-ctx.Done():
		}
	}
	return cancelled, nil
}

// attempt runs the skill once, and checks what it returns.
func (r *run) attempt(ctx context.Context) skill.Result {
	timeout := r.skill.Timeout.Duration()
	grace := min(max(timeout/10, 50*time.Millisecond), 2*time.Second)
	r.call.Context.Deadline = time.Now().Add(timeout)
	limited, cancel := context.WithDeadline(ctx, r.call.Context.Deadline.Add(grace))
	defer cancel()

	r.attempts++
	result := r.skill.runner.Run(limited, &r.call)
	switch code := result.Code; {
	case code == skill.Timeout, code == skill.ExecutionFailed, code == skill.OutcomeUnknown,
		code == skill.Cancelled && limited.Err() != nil:
		r.unsure = r.unsure || r.skill.effectful()
	case code == skill.ServiceUnavailable, code == skill.Forbidden:
		// The call was turned away at the door, which says nothing of earlier attempts.
	default:
		// An idempotent skill's success holds for every attempt. Its refusal may mean that an earlier one still runs.
		r.unsure = r.unsure && result.Status == skill.StatusError && code != skill.OutputInvalid
	}
	return r.skill.check(result)
}

// outcome makes a call's last result fit to leave the worker.
func (r *run) outcome(result skill.Result) wire.Outcome {
	result = redact.Result(result, r.call.Arguments, r.skill.Sensitive)
	result.Summary = wire.Prefix(result.Summary, maxSummaryBytes)
	result.Message = wire.Prefix(result.Message, maxMessageBytes)
	result.Suggestion = wire.Prefix(result.Suggestion, maxMessageBytes)
	switch {
	case r.unsure && result.Status == skill.StatusError && result.Code != skill.OutcomeUnknown:
		result = skill.Failure(skill.OutcomeUnknown, "the call may or may not have taken effect (its last error: %s)",
			cmp.Or(result.Message, string(result.Code)))
		result.Suggestion = "Find out whether it took effect before calling it again."
	case result.Code == skill.OutputInvalid && r.skill.effectful():
		result.Suggestion = "The call did run, so do not repeat it."
	}
	return wire.Outcome{Result: result, Attempts: r.attempts}
}
