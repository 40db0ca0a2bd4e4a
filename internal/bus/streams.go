package bus

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ClaimLife is how long a claim outlasts its last write. No call may wait longer to start.
const ClaimLife = 14 * 24 * time.Hour

// Streams are all that skillbus stores, the catalog's buckets aside.
type Streams struct {
	Inbox, Batches, Journal, Calls, Results, Timers, Claims, Once, Objects, Counters, Alerts *Stream
}

func declareStreams(b *Bus) Streams {
	// A work queue syncs the disk on every acknowledgement. The busy queues therefore use limits
	// retention, and agent workers trim them behind the acknowledged floor.
	return Streams{
		Inbox: b.Declare("INBOX", jetstream.StreamConfig{
			Subjects: []string{Chat.Of(AnySession), Control.Of(AnySession)}, MaxMsgs: 1_000_000, AllowDirect: true,
		}),
		Batches: b.Declare("BATCH", jetstream.StreamConfig{
			Subjects: []string{Batch.Of(AnySession)}, MaxMsgs: 10_000_000,
		}),
		Journal: b.Declare("JOURNAL", jetstream.StreamConfig{
			Subjects:           []string{Journal.Of(AnySession)},
			RePublish:          &jetstream.RePublish{Source: Journal.Subject(">"), Destination: Event.Subject(">")},
			AllowAtomicPublish: true,
		}),
		Calls: b.Declare("CALLS", jetstream.StreamConfig{
			Subjects: []string{topicCall.Subject("*", "*")}, Duplicates: time.Minute, AllowAtomicPublish: true,
		}),
		Results: b.Declare("RESULTS", jetstream.StreamConfig{
			Subjects: []string{Result.Of(AnySession)}, Retention: jetstream.WorkQueuePolicy,
		}),
		Timers: b.Declare("TIMERS", jetstream.StreamConfig{
			Subjects:  []string{topicTimer.Subject(">"), Due.Of(AnySession)},
			Retention: jetstream.WorkQueuePolicy, AllowMsgSchedules: true,
		}),
		Claims: b.Declare("CLAIMS", jetstream.StreamConfig{
			Subjects: []string{topicClaim.Subject(">")}, MaxMsgsPerSubject: 1, MaxAge: ClaimLife,
		}),
		Once: b.Declare("ONCE", jetstream.StreamConfig{
			Subjects: []string{Once.Subject(">")}, MaxMsgsPerSubject: 1,
		}),
		Objects: b.Declare("OBJECTS", jetstream.StreamConfig{
			Subjects: []string{topicObject.Subject(">")}, MaxMsgsPerSubject: 1, AllowDirect: true,
		}),
		Counters: b.Declare("COUNTERS", jetstream.StreamConfig{
			Subjects: []string{topicCounter.Subject(">")}, MaxMsgsPerSubject: 1, MaxAge: 25 * time.Hour, AllowMsgCounter: true,
		}),
		Alerts: b.Declare("ALERTS", jetstream.StreamConfig{
			Subjects: []string{topicAlert.Subject("*")}, MaxAge: 30 * 24 * time.Hour,
		}),
	}
}

// All lists the streams.
func (s Streams) All() []*Stream {
	return []*Stream{s.Inbox, s.Batches, s.Journal, s.Calls, s.Results, s.Timers, s.Claims, s.Once, s.Objects, s.Counters, s.Alerts}
}

// Stream is one JetStream stream. Reads go to its leader, so they see every write that was acknowledged.
type Stream struct {
	bus    *Bus
	config jetstream.StreamConfig
	handle atomic.Pointer[opened]
	group  group
}

type opened struct {
	jetstream.Stream
	created time.Time
	// direct is set if replicas answer reads.
	direct bool
}

// Declare describes the stream SKILLBUS_<name> without creating it. It is stored on disk and,
// when full, refuses new messages and keeps the old.
func (b *Bus) Declare(name string, config jetstream.StreamConfig) *Stream {
	config.Name = streamPrefix + name
	config.Storage = jetstream.FileStorage
	config.Replicas = b.replicas
	config.MaxConsumers = 100_000 // the server's default is 1,000
	// The server allows DiscardNew with neither of these, and they have no limit to reach.
	if !config.AllowMsgSchedules && !config.AllowMsgCounter {
		config.Discard = jetstream.DiscardNew
	}
	return &Stream{bus: b, config: config}
}

// Name is the stream's name in NATS.
func (s *Stream) Name() string { return s.config.Name }

// Ensure creates those of the streams that are missing, waiting out a NATS that is not ready.
func (b *Bus) Ensure(ctx context.Context, streams ...*Stream) error {
	for _, s := range streams {
		if err := Persist(ctx, b.Log, "cannot create the stream "+s.Name(), func() error { return s.ensure(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// ensure leaves an existing stream as it is: an operator may have tuned it.
func (s *Stream) ensure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*answerWait)
	defer cancel()
	stream, err := s.bus.JS.Stream(ctx, s.Name())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.create(ctx)
	}
	if err == nil {
		s.keep(stream)
	}
	return err
}

func (s *Stream) keep(stream jetstream.Stream) {
	info := stream.CachedInfo()
	direct := info.Config.AllowDirect
	info.Config.AllowDirect = false // or the library would read from any replica
	created := info.Created
	// A restore dates the stream anew but keeps its sequences, so sessions must not take it for a new one.
	if info.State.Msgs > 0 && info.State.FirstTime.Before(created) {
		created = info.State.FirstTime
	}
	s.handle.Store(&opened{stream, created, direct})
}

// Open returns the library's handle. Its Info method is not safe for concurrent use: call [Stream.Info].
func (s *Stream) Open(ctx context.Context) (jetstream.Stream, error) {
	if h := s.handle.Load(); h != nil {
		return h.Stream, nil
	}
	stream, err := s.bus.JS.Stream(ctx, s.Name())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", s.Name(), err)
	}
	s.keep(stream)
	return stream, nil
}

// Created is when the stream was made, as of the last time that it was ensured.
// It is never later than a message that the stream holds.
func (s *Stream) Created() time.Time {
	if h := s.handle.Load(); h != nil {
		return h.created
	}
	return time.Time{}
}

// Info returns the stream's present state. With a filter it counts the messages of each matching subject.
func (s *Stream) Info(ctx context.Context, filter string) (*jetstream.StreamInfo, error) {
	stream, err := s.bus.JS.Stream(ctx, s.Name())
	if err != nil {
		return nil, err
	}
	if filter == "" || stream.CachedInfo().State.Msgs == 0 {
		return stream.CachedInfo(), nil
	}
	return stream.Info(ctx, jetstream.WithSubjectFilter(filter))
}

// Consumer returns the present state of one of the stream's consumers.
func (s *Stream) Consumer(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	c, err := s.bus.JS.Consumer(ctx, s.Name(), name)
	if err != nil {
		return nil, err
	}
	return c.CachedInfo(), nil
}
