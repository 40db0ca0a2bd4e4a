package bus

import (
	"context"
	"errors"
	"time"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Claim decides who may run a call, and then holds how it ended. It is what settles a race
// between a start, a redelivery, a cancel and a queue timeout.
type Claim struct {
	// Owner is the worker that wrote the claim.
	Owner string       `json:"owner"`
	At    wire.Instant `json:"at"`
	// Outcome is nil while the call runs.
	Outcome *wire.Outcome `json:"outcome,omitempty"`
	// Idle is set by an owner that gave the call back, so that another may go on with it.
	Idle bool `json:"idle,omitempty"`
	// Attempts counts those begun so far, on any worker.
	Attempts int `json:"attempts,omitempty"`
	// Unsure is set if one of them may have had an effect, and Unrepeatable if no other may then follow.
	Unsure       bool `json:"unsure,omitempty"`
	Unrepeatable bool `json:"unrepeatable,omitempty"`

	// Revision is the claim's sequence, or 0 if it is not stored.
	Revision uint64 `json:"-"`
}

// ClaimSubject is where a session's claim of this name is stored. Erasing the session clears
// whatever else is kept under such a subject, such as a checkpoint.
func ClaimSubject(s wire.Session, name string) string { return topicClaim.Subject(s.App, s.ID, name) }

// ReadClaim returns the claim, or the zero Claim if there is none.
func (b *Bus) ReadClaim(ctx context.Context, s wire.Session, name string) (Claim, error) {
	var c Claim
	m, err := b.Claims.Last(ctx, ClaimSubject(s, name))
	if errors.Is(err, ErrNotFound) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	c.Revision = m.Sequence
	return c, wire.Unmarshal(m.Data, &c)
}

// WriteClaim stores c as this worker's, if the stored claim is still at c.Revision.
// Otherwise it returns [ErrConflict].
func (b *Bus) WriteClaim(ctx context.Context, s wire.Session, name string, c Claim) (Claim, error) {
	c.Owner, c.At = b.ID, wire.Now()
	data, err := wire.Marshal(c)
	if err == nil {
		c.Revision, err = b.Claims.Swap(ctx, ClaimSubject(s, name), c.Revision, data)
	}
	return c, err
}

// Forestall ends a call with outcome o unless it has started, and returns the claim that then
// stands. One with no outcome is held by a worker. A call that was given back after it may have
// had an effect ends as outcome_unknown.
func (b *Bus) Forestall(ctx context.Context, c *wire.Call, o wire.Outcome) (Claim, error) {
	for last := uint64(0); ; {
		claim, err := b.WriteClaim(ctx, c.Session, c.ClaimName(), Claim{Outcome: &o, Revision: last})
		if !errors.Is(err, ErrConflict) {
			return claim, err
		}
		if claim, err = b.ReadClaim(ctx, c.Session, c.ClaimName()); err != nil || claim.Revision != 0 && !claim.Idle {
			return claim, err
		}
		if claim.Unsure {
			o = wire.Failure(skill.OutcomeUnknown, "the call to %s was interrupted; it may or may not have taken effect", c.Skill)
		}
		last, o.Attempts = claim.Revision, claim.Attempts
	}
}

// BlankClaims removes the content of a session's claims written up to t. The claims themselves
// stay, so that a copy of a call that is still queued cannot run a second time.
func (b *Bus) BlankClaims(ctx context.Context, s wire.Session, t time.Time) error {
	erased := wire.Failure(skill.Cancelled, "the session was erased")
	blank := wire.JSON(Claim{Outcome: &erased})
	var subjects []string
	for m, err := range b.Claims.Walk(ctx, ClaimSubject(s, ">"), 0) {
		if err != nil {
			return err
		}
		if !m.Time.After(t) {
			subjects = append(subjects, m.Subject)
		}
	}
	for _, subject := range subjects {
		if _, err := b.Claims.Publish(ctx, subject, nil, blank); err != nil {
			return err
		}
	}
	return nil
}
