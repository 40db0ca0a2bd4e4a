package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/wire"
)

// CallQueue is the queue of one skill version.
func (b *Bus) CallQueue(skill, version string, slots int) *Queue {
	return b.Calls.Queue(CallConsumer(skill, version), CallSubject(skill, version), slots)
}

// StartCall queues a call. The same dispatch, sent again within a minute, is stored once.
func (b *Bus) StartCall(c *wire.Call) (*Write, error) {
	data, err := wire.Marshal(c)
	if err != nil {
		return nil, err
	}
	if len(data) > b.MaxBody() {
		return nil, fmt.Errorf("the call and its context are %d bytes; the limit is %d", len(data), b.MaxBody())
	}
	return b.Calls.Start(CallSubject(c.Skill, c.Version), nats.Header{jetstream.MsgIDHeader: {c.Key()}}, data), nil
}

// StoreReport queues a report for whichever agent worker is free.
func (b *Bus) StoreReport(ctx context.Context, s wire.Session, r wire.Report) error {
	data, err := wire.Marshal(r)
	if err == nil {
		_, err = b.Results.Publish(ctx, Result.Of(s), nil, data)
	}
	return err
}

// Finish returns once a call's outcome is durable. The agent worker that sent a quick call is
// still waiting for it and journals it directly, which spares the results stream a write.
func (b *Bus) Finish(ctx context.Context, c *wire.Call, o wire.Outcome) error {
	data, err := wire.Marshal(c.Report(o))
	if err != nil {
		return err
	}
	if c.Sender != "" {
		answered := make(chan bool, 1)
		b.offer(topicHandoff.Subject(c.Sender), func(taken bool) { answered <- taken }, []byte(c.Session.App), []byte(c.Session.ID), data)
		select {
		case taken := <-answered:
			if taken {
				return nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	_, err = b.Results.Publish(ctx, Result.Of(c.Session), nil, data)
	return err
}

// Handoff is a report offered directly to the agent worker that sent its call.
type Handoff struct {
	Session wire.Session
	Data    []byte
	// Answer must be told, once, whether the report is now in the journal. If not, its sender stores it.
	Answer func(taken bool)
}

// OnHandoff passes this worker's handoffs to handle, which must not block.
func (b *Bus) OnHandoff(handle func(Handoff)) (*nats.Subscription, error) {
	return b.onOffer(topicHandoff.Subject(b.ID), 3, func(_ *nats.Msg, fields [][]byte, answer func(bool)) {
		handle(Handoff{wire.Session{App: string(fields[0]), ID: string(fields[1])}, fields[2], answer})
	})
}
