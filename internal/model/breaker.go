package model

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	breakerFailures = 5
	breakerPause    = 2 * time.Second // between trial requests during an outage
)

// breaker keeps requests away from an endpoint that is down, and logs the outage's start and end.
type breaker struct {
	circuit *gobreaker.TwoStepCircuitBreaker[struct{}]

	mu        sync.Mutex
	verdict   func(error) // reports on the trial under way
	nextTrial time.Time
	cause     *failure // the latest sign of an outage
}

func newBreaker(log *slog.Logger) *breaker {
	b := new(breaker)
	b.circuit = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:      breakerPause,
		ReadyToTrip:  func(n gobreaker.Counts) bool { return n.ConsecutiveFailures >= breakerFailures },
		IsSuccessful: func(err error) bool { return !is(err, outage) },
		IsExcluded:   func(err error) bool { return is(err, abandoned) },
		OnStateChange: func(_ string, from, to gobreaker.State) { // runs under b.mu
			if from == gobreaker.StateClosed {
				log.Warn("the model is unavailable; retrying", "cause", b.cause.Error())
			} else if to == gobreaker.StateClosed {
				log.Info("the model answers again")
			}
		},
	})
	return b
}

// run makes the attempt unless the breaker is open.
func (b *breaker) run(attempt func() error) error {
	report, err := b.allow()
	if err != nil {
		return err
	}
	err = attempt()
	b.mu.Lock()
	defer b.mu.Unlock()
	if is(err, outage) {
		b.cause = asFailure(err)
	}
	report(err)
	return err
}

func (b *breaker) allow() (func(error), error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	report, err := b.circuit.Allow()
	switch {
	case err == nil && b.closed():
		return report, nil
	case err == nil:
		var once sync.Once
		b.verdict = func(err error) { once.Do(func() { report(err) }) }
	case errors.Is(err, gobreaker.ErrTooManyRequests) && !time.Now().Before(b.nextTrial):
		// A trial that hangs must not hide a recovery: another joins it, and the first to end decides.
	default:
		// The cause's detail stays out, as it was written about someone else's request.
		return nil, &failure{kind: outage, what: "unavailable", detail: b.cause.what, unsent: true}
	}
	b.nextTrial = time.Now().Add(breakerPause)
	return b.verdict, nil
}

func (b *breaker) closed() bool { return b.circuit.State() == gobreaker.StateClosed }
