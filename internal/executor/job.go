package executor

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/stack"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// later is the error that gives a call back to the queue, to come again after that long.
type later time.Duration

func (later) Error() string { return "the call is given back" }

const (
	atOnce  = later(0)
	shortly = later(500 * time.Millisecond)

	// longWait is how long a call may have waited before someone might have ended it.
	longWait = time.Second
)

// errStranded sends a call back to its session, to be routed again.
var errStranded = errors.New("the version may not run calls")

// job is one delivery of a call to this worker.
type job struct {
	wire.Call
	run

	w       *worker
	service *service
	msg     *bus.Msg
	// ctx ends when the call is interrupted. Writes use the worker's, so that they outlast it.
	ctx       context.Context
	interrupt context.CancelCauseFunc

	claim    *claim // nil if the call needs none
	mark     *mark  // nil without once_per
	charged  []bus.Counter
	reporter reporter
	// badInput says why the arguments do not fit the schema.
	badInput error
	// repeated is set when the outcome was settled before this delivery.
	repeated bool
}

// receive takes a message off a version's queue.
func (w *worker) receive(s *service, m *bus.Msg) {
	stack.Grow()
	j := &job{w: w, service: s, msg: m}
	if err := wire.Unmarshal(m.Data, &j.Call); err != nil || j.ID == "" || j.Session.Check() != nil {
		w.log.Warn("dropped a message that is not a call", "subject", m.Subject, "sequence", m.Sequence)
		m.Ack()
		return
	}
	j.skill, j.call = s.Skill, callOf(&j.Call)
	j.reporter.job, j.call.Reporter = j, &j.reporter
	j.claim = claimFor(j)
	j.ctx, j.interrupt = context.WithCancelCause(context.Background())
	if !w.jobs.add(j) {
		m.Nak(time.Duration(shortly))
		return
	}
	defer w.jobs.remove(j)

	traceParent, done := w.observer.Delivered(&j.Call, &s.Manifest)
	j.call.Context.TraceParent = traceParent
	outcome, err := j.decide()
	j.reporter.flush()
	m.Release()
	if err == nil {
		done(&outcome, j.repeated)
	} else {
		done(nil, false)
	}
	j.settle(outcome, err)
}

// decide returns the call's outcome, once it is safe to report, or why there is none yet.
func (j *job) decide() (wire.Outcome, error) {
	if j.w.stopping() {
		return wire.Outcome{}, atOnce
	}
	if j.leaveToOthers() {
		return wire.Outcome{}, breakerPause
	}
	if j.badInput = j.conform(); j.badInput == nil {
		j.mark = markFor(j)
	}
	if j.claim != nil {
		return j.decideClaimed()
	}
	refusal, err := j.admit()
	switch {
	case err != nil:
		return wire.Outcome{}, err
	case refusal != nil:
		return *refusal, nil
	}
	return j.execute()
}

// admit returns the outcome of a call that is not to run, or nil for one that is.
func (j *job) admit() (*wire.Outcome, error) {
	if earlier, err := j.recall(); earlier != nil || err != nil {
		return earlier, err
	}
	refuse := func(result skill.Result) (*wire.Outcome, error) { return new(j.outcome(result)), nil }
	switch {
	case j.ctx.Err() != nil && j.handedBack():
		return nil, atOnce
	case j.ctx.Err() != nil:
		return refuse(cancelled)
	case j.w.barred(j.skill) && !j.begun():
		if !j.msg.Redelivered || time.Since(j.msg.Time) < longWait {
			return nil, shortly // the sender may know of a promotion that has not reached this worker
		}
		if j.w.switchedOff(j.skill, j.Session) {
			return refuse(skill.Failure(skill.ServiceUnavailable, "%s is switched off; nothing was done", j.skill.Name))
		}
		return nil, errStranded
	case j.badInput != nil:
		return refuse(invalid(j.badInput))
	}
	if j.mark != nil {
		if first, err := j.mark.look(); first != nil || err != nil {
			return first, err
		}
	}
	if j.overdue() {
		return refuse(wire.NotStarted(&j.Call).Result)
	}
	return nil, nil
}

// recall reads what was stored about the call before this delivery: an outcome that forestalls it,
// or a checkpoint. A fresh call has neither, and is spared the reads.
func (j *job) recall() (*wire.Outcome, error) {
	look := j.msg.Redelivered || time.Since(j.msg.Time) > longWait
	if j.claim != nil {
		look = j.claim.name != j.ClaimName()
	}
	if look {
		standing, err := j.w.bus.ReadClaim(j.w.life, j.Session, j.ClaimName())
		if j.repeated = standing.Outcome != nil; j.repeated || err != nil {
			return standing.Outcome, err
		}
	}
	if j.seenBefore() || j.attempts > 0 {
		return nil, j.reporter.restore()
	}
	return nil, nil
}

func (j *job) seenBefore() bool { return j.msg.Redelivered || j.Dispatch > 1 }

// begun reports whether an attempt is known to have started, here or elsewhere.
func (j *job) begun() bool { return j.attempts > 0 || j.reporter.saved() != nil }

// overdue reports whether the call has waited too long to start. One that has started goes on.
func (j *job) overdue() bool { return j.Expired(wire.Now()) && !j.begun() }

// handedBack reports whether the call was interrupted for another worker to go on with.
func (j *job) handedBack() bool { return errors.Is(context.Cause(j.ctx), errWorkerStopped) }

// execute runs a call that has been admitted.
func (j *job) execute() (wire.Outcome, error) {
	if refusal, err := j.charge(); refusal != nil || err != nil {
		j.refund()
		if err != nil {
			return wire.Outcome{}, err
		}
		return j.outcome(*refusal), nil
	}
	key := j.cacheKey()
	if result, ok := j.w.cache.get(key); ok {
		return wire.Outcome{Result: result, Cached: true}, nil
	}

	asked := time.Now()
	result, err := j.retry(j.ctx, j.w.stop, j.guardedAttempt)
	switch {
	case errors.Is(err, errBreakerOpen) && (j.leaveToOthers() || !j.service.breaker.refusing()):
		err = breakerPause
	case errors.Is(err, errBreakerOpen):
		if err = nil; result.Status == "" {
			result = skill.Failure(skill.ServiceUnavailable, "%s keeps failing, so it was not called", j.skill.Name)
		}
	case err == nil && result.Code == skill.Cancelled && j.handedBack() && (j.skill.repeatable() || !j.unsure):
		err = atOnce
	}
	// The next worker charges the call again, unless a claim or checkpoint tells it not to.
	if j.attempts == 0 || err != nil && j.claim == nil && j.reporter.saved() == nil {
		j.refund()
	}
	if err != nil {
		return wire.Outcome{}, err
	}

	outcome := j.outcome(result)
	if !fits(&outcome, j.w.bus.MaxBody()) {
		j.spill(&outcome)
	} else if key != "" && outcome.Status == skill.StatusOK {
		j.w.cache.put(key, j.Session, outcome.Result, asked, j.skill.Cache.Duration())
	}
	return outcome, nil
}

// guardedAttempt makes one attempt, if this worker still may.
func (j *job) guardedAttempt(ctx context.Context) (skill.Result, error) {
	if err := j.claim.confirm(); err != nil {
		return skill.Result{}, err
	}
	if j.w.stopping() {
		return skill.Result{}, atOnce
	}
	if ctx.Err() != nil {
		return cancelled, nil
	}
	j.call.Context.Checkpoint = j.reporter.saved()
	began := time.Now()
	result, err := j.service.breaker.run(ctx, j.attempt)
	j.w.noteDuration(j, time.Since(began))
	return result, err
}

// spill moves an outcome's data to the object store. If that is full, the preview has to do.
func (j *job) spill(o *wire.Outcome) {
	data := detach(o, j.w.bus.MaxBody())
	if data == nil {
		return
	}
	err := j.w.persist("cannot store a large result", func() (err error) {
		o.Object, err = j.w.bus.PutObject(j.w.life, j.Session, data)
		return err
	})
	if err != nil {
		j.warn("only the start of a large result is kept", err)
	}
}

// settle reports the outcome and only then acknowledges the call, or else gives it back.
func (j *job) settle(outcome wire.Outcome, err error) {
	b, ctx := j.w.bus, j.w.life
	ended := err == nil
	if ended {
		err = b.Finish(ctx, &j.Call, outcome)
	} else if errors.Is(err, errStranded) {
		err = b.StoreReport(ctx, j.Session, wire.Report{Call: j.ID, Dispatch: j.Dispatch, Stranded: true})
	}
	if err != nil {
		delay, planned := errors.AsType[later](err)
		if !planned {
			delay = later(time.Second)
			j.warn("gave a call back", err)
		}
		j.w.jobs.remove(j) // it may come straight back
		j.msg.Nak(time.Duration(delay))
		return
	}
	j.msg.Ack()
	if ended {
		j.reporter.discard()
	}
	if j.skill.Long() { // such a skill's calls can hold back the trimming of the stream
		_ = b.Calls.Delete(ctx, j.msg.Subject, j.msg.Sequence) // failing that, it is trimmed in the end
	}
}

func (j *job) warn(message string, err error) {
	j.w.log.Warn(message, append(telemetry.About(j.Session, j.Request, j.TraceParent), "call", j.ID, "skill", j.skill.ref, "error", err)...)
}

// persist repeats a write that must not be lost, unless repeating cannot help.
func (w *worker) persist(problem string, write func() error) error {
	return bus.Persist(w.life, w.log, problem, func() error {
		err := write()
		if errors.Is(err, bus.ErrConflict) || errors.Is(err, bus.ErrFull) {
			return backoff.Permanent(err)
		}
		return err
	})
}
