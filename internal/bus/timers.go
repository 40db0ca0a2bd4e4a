package bus

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/wire"
)

const (
	timerApproval = "approval"
	timerPlain    = "wait"
)

// SetTimer has t delivered on the session's due subject, no sooner than t.At.
func (b *Bus) SetTimer(ctx context.Context, s wire.Session, t wire.Timer) error {
	kind := timerPlain
	if t.Approval != nil {
		kind = timerApproval
	}
	data := wire.JSON(t)
	if len(data) > b.MaxBody() && t.Approval != nil {
		brief := *t.Approval
		brief.Injected, brief.User = nil, nil
		t.Approval = &brief
		data = wire.JSON(t)
	}
	// The library's own option drops the fraction of a second, and so fires early.
	_, err := b.Timers.Publish(ctx, topicTimer.Subject(s.App, s.ID, t.Call, kind), nats.Header{
		"Nats-Schedule":        {"@at " + t.At.Time().Format(time.RFC3339Nano)},
		"Nats-Schedule-Target": {Due.Of(s)},
	}, data)
	return err
}

// ClearTimer cancels a call's timer. It may have fired already, so a stale timer must be harmless.
func (b *Bus) ClearTimer(ctx context.Context, s wire.Session, call string, approval bool) error {
	kind := timerPlain
	if approval {
		kind = timerApproval
	}
	stream, err := b.Timers.Open(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(topicTimer.Subject(s.App, s.ID, call, kind)))
}

// PurgeTimers removes the timers that a session set up to t.
func (b *Bus) PurgeTimers(ctx context.Context, s wire.Session, t time.Time) error {
	return b.Timers.RemoveUntil(ctx, topicTimer.Subject(s.App, s.ID, ">"), t)
}

// OpenApproval is a call that waits for a person.
type OpenApproval struct {
	Session wire.Session
	Since   time.Time
	wire.Timer
}

// Approvals yields the open approvals of the sessions that match s, oldest first.
// Either of its names may be "*".
func (b *Bus) Approvals(ctx context.Context, s wire.Session) iter.Seq2[OpenApproval, error] {
	return func(yield func(OpenApproval, error) bool) {
		for m, err := range b.Timers.Walk(ctx, topicTimer.Subject(s.App, s.ID, "*", timerApproval), 0) {
			var a OpenApproval
			if err == nil {
				tokens := strings.Split(strings.TrimPrefix(m.Subject, topicTimer.Subject()), ".")
				a.Session, a.Since = wire.Session{App: tokens[0], ID: tokens[1]}, m.Time
				err = wire.Unmarshal(m.Data, &a.Timer)
			}
			if !yield(a, err) {
				return
			}
		}
	}
}
