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
		handoff := nats.Msg{Subject: topicHandoff.Subject(c.Sender, c.Session.App, c.Session.ID), Data: data}
		if answer, err := b.requester.request(ctx, handoff); err == nil && string(answer.Data) == handoffTaken {
			return nil
		}
	}
	_, err = b.Results.Publish(ctx, Result.Of(c.Session), nil, data)
	return err
}

const handoffTaken = "+"

// Handoff is a report offered directly to the agent worker that sent its call.
type Handoff struct {
	Session wire.Session
	Data    []byte
	msg     *nats.Msg
}

// Answer says whether the report is now in the journal. If not, its sender stores it.
func (h Handoff) Answer(taken bool) { answer(h.msg, taken) }

func answer(m *nats.Msg, taken bool) {
	word := "-"
	if taken {
		word = handoffTaken
	}
	_ = m.Respond([]byte(word)) // no answer counts as a no
}

// OnHandoff passes this worker's handoffs to handle, which must not block.
func (b *Bus) OnHandoff(handle func(Handoff)) (*nats.Subscription, error) {
	return b.Conn.Subscribe(topicHandoff.Subject(b.ID, "*", "*"), func(m *nats.Msg) {
		if _, s, ok := Split(m.Subject); ok {
			handle(Handoff{Session: s, Data: m.Data, msg: m})
		}
	})
}
