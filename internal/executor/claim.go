package executor

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// A claimed call goes through these writes, and a crash after any of them is safe:
//
//	claim taken    whoever gets the call next waits for the owner, or finds it dead
//	mark taken     equal calls follow the mark to this claim
//	outcome stored whoever gets the call next reports the same outcome
//	mark settled
//	outcome reported, call acknowledged

// claimLease is how long after writing its claim an owner may act on it. It is well under
// [bus.PresenceLife], before which nobody takes a claim over.
const claimLease = bus.PresenceLife / 3

// A call may be what kills its workers, so it is not taken over for ever.
const (
	// spareAttempts is how many attempts past its retry policy a call may begin before a lost worker ends it.
	spareAttempts = 10
	// suspectAfter is the age from which a call that comes again is claimed, so that its attempts are counted.
	suspectAfter = 2 * bus.PresenceLife
)

// claim is a job's view of its call's claim.
type claim struct {
	job  *job
	name string

	mu       sync.Mutex
	standing bus.Claim
	held     bool
	written  time.Time
}

// claimFor returns nil if the call needs no claim. The worker's own manifest counts too, since the
// sender's may be older.
func claimFor(j *job) *claim {
	switch {
	case j.Claim != "" || j.skill.effectful() || len(j.skill.OncePer) > 0:
		return &claim{job: j, name: cmp.Or(j.Claim, j.ID)}
	case j.msg.Redelivered && time.Since(j.msg.Time) > suspectAfter:
		return &claim{job: j, name: j.ClaimName()}
	}
	return nil
}

// decideClaimed is decide for a call with a claim. The claim that stands has the last word.
func (j *job) decideClaimed() (wire.Outcome, error) {
	c := j.claim
	if err := j.takeClaim(); err != nil {
		return wire.Outcome{}, err
	}
	if c.held {
		if err := j.executeClaimed(); err != nil {
			return wire.Outcome{}, err
		}
	}
	outcome := c.outcome()
	if outcome == nil {
		return wire.Outcome{}, shortly // another worker has the call now
	}
	if j.mark != nil {
		if err := j.mark.settleOwn(*outcome); err != nil {
			j.warn("left a once_per mark for the next equal call to settle", err)
		}
	}
	return *outcome, nil
}

// takeClaim returns with the claim held, or holding an outcome, or with an error.
func (j *job) takeClaim() (err error) {
	c := j.claim
	if j.seenBefore() { // otherwise there is most likely none, and a conflict will tell
		if c.standing, err = j.w.bus.ReadClaim(j.w.life, j.Session, c.name); err != nil {
			return err
		}
	}
	for {
		if j.repeated = c.standing.Outcome != nil; j.repeated {
			return nil
		}
		next, err := j.nextClaim(c.standing)
		if err == nil {
			err = c.write(next)
		}
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// nextClaim says what is to replace a claim that has no outcome.
func (j *job) nextClaim(prior bus.Claim) (bus.Claim, error) {
	// A claim in this worker's name is a leftover: no other job here holds the call.
	if prior.Revision != 0 && !prior.Idle && prior.Owner != j.w.bus.ID && !j.w.liveness.dead(j.w.life, prior) {
		return bus.Claim{}, shortly
	}
	j.attempts, j.unsure = prior.Attempts, prior.Unsure
	deadly := !prior.Idle && prior.Attempts >= j.skill.Retry.MaxAttempts+spareAttempts
	if deadly || prior.Unsure && (prior.Unrepeatable || !j.skill.Idempotent) {
		return bus.Claim{Outcome: new(j.outcome(skill.Failure(skill.ExecutionFailed, "the worker was lost during the call")))}, nil
	}
	refusal, err := j.admit()
	if refusal != nil || err != nil {
		return bus.Claim{Outcome: refusal}, err
	}
	return bus.Claim{Attempts: j.attempts + 1, Unsure: j.unsure || j.skill.effectful(), Unrepeatable: !j.skill.repeatable()}, nil
}

// executeClaimed runs the call and ends this worker's hold on it, with an outcome or by going idle.
func (j *job) executeClaimed() error {
	var outcome wire.Outcome
	err := j.mark.take()
	if err == nil {
		outcome, err = j.execute()
	}
	j.reporter.flush()
	next := bus.Claim{Outcome: &outcome}
	if err != nil {
		next = bus.Claim{Idle: true, Attempts: j.attempts, Unsure: j.unsure}
	}
	switch stored := j.w.persist("cannot store a claim", func() error { return j.claim.release(next) }); {
	case errors.Is(stored, bus.ErrConflict):
		j.repeated = true
		return nil
	case stored != nil:
		// The claim still bars a second run, so a known outcome is better reported than lost.
		j.warn("cannot store a claim", stored)
		j.claim.assume(next)
	}
	return err
}

// write replaces the standing claim. After [bus.ErrConflict], standing is the one that won.
// The caller holds mu, unless the call has not started.
func (c *claim) write(next bus.Claim) error {
	b, ctx, session := c.job.w.bus, c.job.w.life, c.job.Session
	for {
		sent := time.Now()
		next.Revision = c.standing.Revision
		stored, err := b.WriteClaim(ctx, session, c.name, next)
		if err == nil {
			c.standing, c.written, c.held = stored, sent, running(stored)
		}
		if !errors.Is(err, bus.ErrConflict) {
			return err
		}
		winner, err := b.ReadClaim(ctx, session, c.name)
		if err != nil {
			return err
		}
		// An owner can conflict with a write of its own that seemed to fail, or outlive its claim.
		c.standing, c.held = winner, c.held && (winner.Revision == 0 || winner.Owner == b.ID && running(winner))
		if !c.held {
			return bus.ErrConflict
		}
	}
}

func running(c bus.Claim) bool { return c.Outcome == nil && !c.Idle }

// confirm returns nil only if the claim, if there is one, is still this worker's. A worker that
// was paused learns here that it has been replaced.
func (c *claim) confirm() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.held && time.Since(c.written) > claimLease {
		if err := c.write(c.standing); c.held && err != nil {
			return err
		}
	}
	if c.held {
		return nil
	}
	if c.job.skill.repeatable() {
		c.job.interrupt(bus.ErrConflict)
	}
	return bus.ErrConflict
}

// release gives up the claim, or returns [bus.ErrConflict] if it was lost.
func (c *claim) release(next bus.Claim) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.held {
		return bus.ErrConflict
	}
	return c.write(next)
}

// assume gives up a claim that cannot be written.
func (c *claim) assume(next bus.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.standing, c.held = next, false
}

func (c *claim) outcome() *wire.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.standing.Outcome
}

// erased reports whether the standing claim is the blank that erasing a session leaves.
func (c *claim) erased() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.standing.Revision != 0 && c.standing.Owner == ""
}
