package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/wire"
)

// RecordsBack yields a session's journal records from the last to the first, one round trip each.
// An error ends it.
func (b *Bus) RecordsBack(ctx context.Context, s wire.Session) iter.Seq2[*Stored, error] {
	return func(yield func(*Stored, error) bool) {
		m, err := b.Journal.Last(ctx, Journal.Of(s))
		for !Missing(err) && yield(m, err) && err == nil {
			prev := gjson.GetBytes(m.Data, "prev").Uint()
			if prev == 0 {
				return
			}
			if m, err = b.Journal.Next(ctx, m.Subject, prev-1); err == nil && m.Sequence != prev {
				return // erased
			}
		}
	}
}

// Range selects a stream's messages.
type Range struct {
	// Subject is a filter. "" matches all, which is much cheaper than any filter.
	Subject string
	After   uint64
	// NoData leaves the bodies out.
	NoData bool
}

// Scan is Walk for long runs, through a consumer that lasts as long as the loop. It yields what was
// stored when it began, and nothing if the stream is missing. A work queue refuses it.
func (s *Stream) Scan(ctx context.Context, r Range) iter.Seq2[*Stored, error] {
	return func(yield func(*Stored, error) bool) {
		if err := s.scan(ctx, r, func(m *Stored) bool { return yield(m, nil) }); err != nil && !Missing(err) {
			yield(nil, fmt.Errorf("read %s: %w", s.Name(), err))
		}
	}
}

func (s *Stream) scan(ctx context.Context, r Range, yield func(*Stored) bool) error {
	consumer, err := s.bus.JS.CreateConsumer(ctx, s.Name(), jetstream.ConsumerConfig{
		FilterSubject: r.Subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.After + 1,
		HeadersOnly: r.NoData, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return err
	}
	info, conn := consumer.CachedInfo(), s.bus.Conn
	defer s.bus.JS.DeleteConsumer(context.WithoutCancel(ctx), s.Name(), info.Name) //nolint:errcheck // failing that, it expires
	sub, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only when the connection is closed already
	pull := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true}`, maxPull, 8<<20+conn.MaxPayload())
	for read, asked := uint64(0), 0; read < info.NumPending; asked-- {
		if asked == 0 {
			asked = maxPull
			if err := conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+s.Name()+"."+info.Name, sub.Subject, pull); err != nil {
				return err
			}
		}
		m, err := sub.NextMsg(5 * answerWait)
		if err != nil || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		meta, err := m.Metadata()
		switch status, why := m.Header.Get("Status"), m.Header.Get("Description"); {
		case err == nil && meta.Sequence.Consumer == read+1:
			read++
			if !yield(&Stored{Subject: m.Subject, Sequence: meta.Sequence.Stream, Header: m.Header, Data: m.Data, Time: meta.Timestamp}) {
				return nil
			}
		case status == "404" || status == "408": // the rest has been purged meanwhile
			return nil
		case status == "409" && strings.Contains(why, "MaxBytes"):
			asked = 1
		case status == "409" && why == "Batch Completed": // it trails a pull that was counted as done
			asked++
		default:
			return errors.New("the read was interrupted; try again")
		}
	}
	return nil
}

// Subjects counts the messages of each subject that matches filter. A missing stream has none.
func (s *Stream) Subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	info, err := s.Info(ctx, filter)
	if Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// Floor is the sequence up to which a consumer has acknowledged everything, or 0 if there is no such consumer.
func (s *Stream) Floor(ctx context.Context, consumer string) (uint64, error) {
	info, err := s.Consumer(ctx, consumer)
	if Missing(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return info.AckFloor.Stream, nil
}

// TimedCalls returns the session of each call that waits for an approval, or else of each that is
// pending. Either of the names in s may be "*".
func (b *Bus) TimedCalls(ctx context.Context, s wire.Session, approval bool) (map[string]wire.Session, error) {
	kind := timerPlain
	if approval {
		kind = timerApproval
	}
	subjects, err := b.Timers.Subjects(ctx, topicTimer.Subject(s.App, s.ID, "*", kind))
	calls := make(map[string]wire.Session, len(subjects))
	for subject := range subjects {
		tokens := strings.Split(strings.TrimPrefix(subject, topicTimer.Subject()), ".")
		calls[tokens[2]] = wire.Session{App: tokens[0], ID: tokens[1]}
	}
	return calls, err
}
