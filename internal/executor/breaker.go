package executor

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	// breakerPause is how long a call that a breaker gave back waits, so that it finds another worker.
	breakerPause = later(50 * time.Millisecond)
	// probePatience is how long calls wait for the probe of a half-open breaker before they fail.
	probePatience = time.Second
)

var (
	errBreakerOpen = errors.New("the breaker is open")
	errFault       = errors.New("the skill is at fault")
	errNoVerdict   = errors.New("the attempt says nothing of the skill's health")
)

// breaker stops one worker from calling a version that keeps failing.
type breaker struct {
	circuit *gobreaker.CircuitBreaker[skill.Result]
	// state copies the circuit's, to be read without its lock.
	state atomic.Int32
	// probing is when the attempt began that decides a half-open circuit, or 0.
	probing atomic.Int64
	// wake is called when refusing may have changed.
	wake  func()
	timer atomic.Pointer[time.Timer]
}

// newBreaker calls changed under a lock, so that must not block.
func newBreaker(settings skill.Breaker, wake func(), changed func(gobreaker.State)) *breaker {
	b := &breaker{wake: wake}
	open := settings.Open.Duration()
	b.circuit = gobreaker.NewCircuitBreaker[skill.Result](gobreaker.Settings{
		MaxRequests: 1,
		Timeout:     open,
		ReadyToTrip: func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= settings.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoVerdict) },
		OnStateChange: func(_ string, _, to gobreaker.State) {
			b.state.Store(int32(to))
			b.probing.Store(0)
			if to == gobreaker.StateOpen { // a circuit turns half-open only when it is asked
				b.timer.Store(time.AfterFunc(open+time.Millisecond, func() { b.circuit.State() }))
			}
			changed(to)
			wake()
		},
	})
	return b
}

// close keeps a breaker that is no longer used from changing its state.
func (b *breaker) close() {
	if timer := b.timer.Load(); timer != nil {
		timer.Stop()
	}
}

func (b *breaker) is(state gobreaker.State) bool { return gobreaker.State(b.state.Load()) == state }

// refusing reports whether an attempt would be turned away now.
func (b *breaker) refusing() bool { return b.is(gobreaker.StateOpen) || b.probing.Load() != 0 }

// run makes the attempt and counts it, or returns errBreakerOpen.
func (b *breaker) run(ctx context.Context, attempt func(context.Context) skill.Result) (skill.Result, error) {
	result, err := b.circuit.Execute(func() (skill.Result, error) {
		if b.is(gobreaker.StateHalfOpen) {
			b.probing.Store(int64(wire.Now()))
			b.wake()
			defer b.wake()
			defer b.probing.Store(0)
		}
		switch result := attempt(ctx); {
		case ctx.Err() != nil, result.Code == skill.InputInvalid:
			return result, errNoVerdict
		case result.Code.Fault():
			return result, errFault
		default:
			return result, nil
		}
	})
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return result, errBreakerOpen
	}
	return result, nil
}

// resting reports whether this worker should leave a version's calls in the queue: its breaker
// refuses them, and they can wait or go elsewhere.
func (w *worker) resting(s *service) bool {
	if !s.breaker.refusing() {
		return false
	}
	v := w.catalog.View().Version(s.Name, s.Version)
	return s.Async || v != nil && slices.ContainsFunc(v.Healthy, func(id string) bool { return id != w.bus.ID })
}

// leaveToOthers reports whether the call goes back to the queue because of the breaker.
func (j *job) leaveToOthers() bool {
	b := j.service.breaker
	if b.is(gobreaker.StateClosed) || j.Expired(wire.Now()) {
		return false
	}
	probeIsYoung := time.Since(wire.Instant(b.probing.Load()).Time()) < probePatience
	return j.w.resting(j.service) || b.is(gobreaker.StateHalfOpen) && probeIsYoung
}
