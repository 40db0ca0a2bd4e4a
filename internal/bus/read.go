package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/wire"
)

// Stored is a message as its stream holds it.
type Stored = jetstream.RawStreamMsg

// Last returns the newest message that matches subject, or [ErrNotFound].
func (s *Stream) Last(ctx context.Context, subject string) (*Stored, error) {
	return s.read(ctx, func(ctx context.Context, stream jetstream.Stream) (*Stored, error) {
		return stream.GetLastMsgForSubject(ctx, subject)
	})
}

// maxReads bounds a connection's reads under way. The server has one queue for all clients' reads
// and other API requests, and drops the lot when it passes 10,000.
const maxReads = 128

func (s *Stream) read(ctx context.Context, get func(context.Context, jetstream.Stream) (*Stored, error)) (*Stored, error) {
	stream, err := s.Open(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case s.bus.reads <- struct{}{}:
		defer func() { <-s.bus.reads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	return get(ctx, stream)
}

// lastOnAnyReplica is Last for a stream that allows direct reads. It fills in only the data.
func (s *Stream) lastOnAnyReplica(ctx context.Context, subject string) (*Stored, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	m, err := s.bus.Conn.RequestWithContext(ctx, "$JS.API.DIRECT.GET."+s.Name()+"."+subject, nil)
	if err != nil {
		return nil, err
	}
	switch status := m.Header.Get("Status"); status {
	case "":
		return &Stored{Data: m.Data}, nil
	case "404":
		return nil, ErrNotFound
	default:
		return nil, fmt.Errorf("NATS answered %s %s", status, m.Header.Get("Description"))
	}
}

// Next returns the first message that matches subject after a sequence, or [ErrNotFound].
func (s *Stream) Next(ctx context.Context, subject string, after uint64) (*Stored, error) {
	return s.read(ctx, func(ctx context.Context, stream jetstream.Stream) (*Stored, error) {
		return stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	})
}

// IsNext reports whether some replica has seq as the first message that matches subject after a
// sequence. That is cheaper than [Stream.Next], but false proves nothing: the replica may be behind.
func (s *Stream) IsNext(ctx context.Context, subject string, after, seq uint64) bool {
	if h := s.handle.Load(); h == nil || !h.direct || seq <= after {
		return false
	}
	query := wire.JSON(struct {
		From    uint64 `json:"seq"`
		Subject string `json:"next_by_subj"`
	}{after + 1, subject})
	m, err := s.bus.requester.request(ctx, nats.Msg{Subject: "$JS.API.DIRECT.GET." + s.Name(), Data: query})
	if err != nil {
		return false
	}
	found := m.Header.Values(jetstream.SequenceHeader) // the server's follows any that the publisher set
	return len(found) > 0 && found[len(found)-1] == strconv.FormatUint(seq, 10)
}

// NextAsOf is Next for a caller that has been delivered the sequence reached. On a cluster, a
// consumer's server can deliver a message before the stream's leader has stored it, so the leader's
// word that there is none counts only once it has got that far.
func (s *Stream) NextAsOf(ctx context.Context, subject string, after, reached uint64) (*Stored, error) {
	m, err := s.Next(ctx, subject, after)
	if !errors.Is(err, ErrNotFound) || reached <= after {
		return m, err
	}
	for began := time.Now(); time.Since(began) < answerWait; time.Sleep(5 * time.Millisecond) {
		info, err := s.Info(ctx, "")
		if err != nil {
			return nil, err
		}
		if info.State.LastSeq >= reached {
			return s.Next(ctx, subject, after)
		}
	}
	return nil, fmt.Errorf("the leader of %s has not stored message %d yet", s.Name(), reached)
}

// Walk yields the messages that match subject after a sequence, one round trip each.
// It needs no consumer, so it suits short runs and work queues. An error ends it.
func (s *Stream) Walk(ctx context.Context, subject string, after uint64) iter.Seq2[*Stored, error] {
	return func(yield func(*Stored, error) bool) {
		for seq := after; ; {
			m, err := s.Next(ctx, subject, seq)
			if errors.Is(err, ErrNotFound) || !yield(m, err) || err != nil {
				return
			}
			seq = m.Sequence
		}
	}
}

// Purge removes the messages that match subject, up to and including a sequence. The subject ""
// matches all, which is much cheaper than any filter.
//
// No consumer may have one of them unacknowledged: the server would then move that consumer's floor
// past its other unacknowledged messages, which are lost. [Stream.Remove] has no such condition.
func (s *Stream) Purge(ctx context.Context, subject string, through uint64) error {
	if through == 0 {
		return nil
	}
	stream, err := s.Open(ctx)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
}

// Remove deletes, one at a time, the messages that match subject, up to and including a sequence.
func (s *Stream) Remove(ctx context.Context, subject string, through uint64) error {
	return s.removeWhile(ctx, subject, func(m *Stored) bool { return m.Sequence <= through })
}

// RemoveUntil is Remove for the messages that were stored no later than t.
func (s *Stream) RemoveUntil(ctx context.Context, subject string, t time.Time) error {
	return s.removeWhile(ctx, subject, func(m *Stored) bool { return !m.Time.After(t) })
}

func (s *Stream) removeWhile(ctx context.Context, subject string, goes func(*Stored) bool) error {
	for m, err := range s.Walk(ctx, subject, 0) {
		if err != nil || !goes(m) {
			return err
		}
		if err := s.Delete(ctx, m.Subject, m.Sequence); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes one message. It is no error if the message is gone already.
func (s *Stream) Delete(ctx context.Context, subject string, seq uint64) error {
	stream, err := s.Open(ctx)
	if err != nil {
		return err
	}
	if err = stream.DeleteMsg(ctx, seq); err == nil {
		return nil
	}
	// The library hides the server's error code, so look for the message instead.
	if m, nextErr := s.Next(ctx, subject, seq-1); errors.Is(nextErr, ErrNotFound) || nextErr == nil && m.Sequence != seq {
		return nil
	}
	return err
}
