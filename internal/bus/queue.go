package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how soon a dead worker's messages go to another.
	ackWait = 5 * time.Second
	// pullLife is how long a pull waits, and so how long one that is lost can go unnoticed.
	pullLife = 4 * time.Second
	maxPull  = 512
)

// Queue takes messages from a durable consumer, and asks only for as many as it has room for.
// What waits stays in JetStream, where it is durable and other workers and autoscalers see it.
type Queue struct {
	stream *Stream
	name   string
	filter string
	wake   chan struct{}

	mu    sync.Mutex
	slots int
	busy  int // messages that hold a slot
	asked int // messages pulled for and not yet received
	// missing is set when the server does not know the consumer.
	missing bool
	// Every message from runStart through runEnd has come to this queue, and none was given back or passed on.
	runStart, runEnd uint64
}

// Queue describes the consumer with this name, which reads the subjects that match filter
// ("" for all). Up to slots messages are held at once.
func (s *Stream) Queue(name, filter string, slots int) *Queue {
	return &Queue{stream: s, name: name, filter: filter, slots: slots, wake: make(chan struct{}, 1)}
}

// Ensure creates the stream and the consumer if they are missing, waiting out a NATS that is not ready.
func (q *Queue) Ensure(ctx context.Context) error {
	return Persist(ctx, q.stream.bus.Log, "cannot create the consumer "+q.name, func() error {
		err := q.ensure(ctx)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if err = q.stream.ensure(ctx); err == nil {
				err = q.ensure(ctx)
			}
		}
		return err
	})
}

func (q *Queue) ensure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*answerWait)
	defer cancel()
	_, err := q.stream.bus.JS.CreateOrUpdateConsumer(ctx, q.stream.Name(), jetstream.ConsumerConfig{
		Durable: q.name, FilterSubject: q.filter,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		MaxAckPending: -1, MaxWaiting: 8192,
	})
	return err
}

// Run passes messages to handle until ctx ends. handle must not block, and each message must be
// settled in the end. Messages stay alive and can be settled after Run returns, and Run may be called again.
func (q *Queue) Run(ctx context.Context, handle func(*Msg)) error {
	b := q.stream.bus
	sub, err := b.Conn.Subscribe(b.Conn.NewInbox(), func(m *nats.Msg) {
		switch msg := q.receive(m); {
		case msg == nil:
		case ctx.Err() != nil:
			msg.Nak(0)
		default:
			handle(msg)
		}
	})
	if err != nil {
		return err
	}
	_ = sub.SetPendingLimits(-1, -1) // the pulls are the limit
	defer Drain(sub)

	q.forgetPulls()
	reconnected := b.Reconnected()
	lost := time.NewTimer(pullLife)
	defer lost.Stop()
	for {
		if n := q.reserve(); n > 0 {
			q.pull(sub.Subject, n)
			lost.Reset(pullLife + time.Second)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-q.wake:
		case <-lost.C:
			q.forgetPulls()
		case <-reconnected:
			reconnected = b.Reconnected()
			q.forgetPulls()
		}
		q.restoreIfMissing(ctx)
	}
}

// Drain ends a subscription once the messages that are already on their way have been handled.
func Drain(sub *nats.Subscription) {
	closed := sub.StatusChanged(nats.SubscriptionClosed)
	if sub.Drain() != nil {
		return
	}
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}

func (q *Queue) pull(inbox string, n int) {
	subject := "$JS.API.CONSUMER.MSG.NEXT." + q.stream.Name() + "." + q.name
	// A pull that cannot be sent is as one that was lost.
	_ = q.stream.bus.Conn.PublishRequest(subject, inbox, fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, n, pullLife))
}

// wanted is how many more messages to pull for. It waits until half of the room is unasked, so
// that pulls are few.
func (q *Queue) wanted() int {
	if room := min(q.slots-q.busy, maxPull); room > 0 && q.asked <= room/2 {
		return room - q.asked
	}
	return 0
}

func (q *Queue) reserve() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.wanted()
	q.asked += n
	return n
}

// change runs f under the lock, and wakes Run if that leaves it something to do.
func (q *Queue) change(f func()) {
	q.mu.Lock()
	f()
	work := q.missing || q.wanted() > 0
	q.mu.Unlock()
	if work {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

func (q *Queue) forgetPulls() { q.change(func() { q.asked = 0 }) }

func (q *Queue) restoreIfMissing(ctx context.Context) {
	q.mu.Lock()
	missing := q.missing
	q.mu.Unlock()
	if !missing {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(250 * time.Millisecond): // an election looks the same, and passes
	}
	// The stream may have been made anew as well. Both calls fail only when ctx ends.
	_ = q.stream.bus.Ensure(ctx, q.stream)
	_ = q.Ensure(ctx)
	q.change(func() { q.missing, q.asked, q.runEnd = false, 0, 0 })
}

// receive accounts for a message or a pull's status. It returns nil for a status.
func (q *Queue) receive(m *nats.Msg) *Msg {
	msg := q.wrap(m)
	if msg == nil {
		unused, err := strconv.Atoi(m.Header.Get("Nats-Pending-Messages"))
		q.change(func() {
			q.asked = max(q.asked-unused, 0)
			q.missing = q.missing || err != nil || m.Header.Get("Status") != "408"
		})
		return nil
	}
	q.change(func() {
		q.asked = max(q.asked-1, 0)
		q.busy++
		if msg.Redelivered {
			return
		}
		if q.runEnd == 0 || msg.Sequence != q.runEnd+1 {
			q.runStart = msg.Sequence
		}
		q.runEnd = msg.Sequence
	})
	q.stream.bus.held.add(msg)
	return msg
}

// wrap returns nil unless m is a consumer's delivery.
func (q *Queue) wrap(m *nats.Msg) *Msg {
	meta, err := m.Metadata()
	if err != nil {
		return nil
	}
	return &Msg{
		Stored:      Stored{Subject: m.Subject, Sequence: meta.Sequence.Stream, Header: m.Header, Data: m.Data, Time: meta.Timestamp},
		Redelivered: meta.NumDelivered > 1,
		queue:       q, ackSubject: m.Reply,
	}
}

// SawAll reports whether every message of the stream between after and m came to this queue
// before m did, and none was given back. A lone worker thus knows without asking that it missed nothing.
func (q *Queue) SawAll(after uint64, m *Msg) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !m.Redelivered && !m.Passed && q.runStart <= after+1 && q.runStart <= m.Sequence && m.Sequence <= q.runEnd
}

// Resize changes how many messages may be held. It takes none away.
func (q *Queue) Resize(slots int) { q.change(func() { q.slots = slots }) }

// Busy counts the messages that hold a slot.
func (q *Queue) Busy() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.busy
}

// Info returns the consumer's present state.
func (q *Queue) Info(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	return q.stream.Consumer(ctx, q.name)
}

// Stream is what the queue reads.
func (q *Queue) Stream() *Stream { return q.stream }
