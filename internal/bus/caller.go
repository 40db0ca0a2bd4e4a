package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNotSetUp means that the streams are missing.
var ErrNotSetUp = errors.New("no agent worker has run on this NATS yet")

// blindPatience is how long a caller that cannot see the streams waits for an election.
const blindPatience = 5 * time.Second

// Dial connects for a caller that has NATS options of its own. By default it reconnects for ever.
func Dial(url string, options ...nats.Option) (*nats.Conn, error) {
	defaults := []nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.PingInterval(5 * time.Second)}
	conn, err := nats.Connect(cmp.Or(url, nats.DefaultURL), append(defaults, options...)...)
	return conn, withoutURL(err)
}

// Offer is Publish for a caller, who cannot create the stream and so should not wait for it.
func (s *Stream) Offer(ctx context.Context, subject string, header nats.Header, data []byte) (uint64, error) {
	w := s.Start(subject, header, data)
	var first receipt
	select {
	case first = <-w.done:
		w.done <- first
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	// A denied publish looks like a timeout.
	if denied := s.bus.Conn.LastError(); errors.Is(first.err, nats.ErrTimeout) &&
		errors.Is(denied, nats.ErrPermissionViolation) && strings.Contains(denied.Error(), strconv.Quote(subject)) {
		return 0, denied
	}
	if !errors.Is(first.err, nats.ErrNoResponders) {
		return w.Wait(ctx)
	}
	patient, cancel := context.WithTimeout(ctx, blindPatience)
	defer cancel()
	look, cancelLook := context.WithTimeout(ctx, answerWait)
	defer cancelLook()
	switch _, err := s.Info(look, ""); {
	case err == nil:
		return w.Wait(ctx)
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return 0, ErrNotSetUp
	}
	seq, err := w.Wait(patient)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return 0, fmt.Errorf("nothing stores %s: JetStream is off or unavailable, this account does not import the subject, or %w", subject, ErrNotSetUp)
	}
	return seq, err
}

// Missing reports whether a read found nothing, be it for want of the message, the consumer or the stream.
func Missing(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound)
}
