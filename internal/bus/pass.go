package bus

import (
	"bytes"
	"context"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/wire"
)

// topicPass carries messages from the worker that pulled them to the one that should have them: <worker>.<stream>.
const topicPass Topic = "passing"

// PassTo gives the message to another worker's queue of the same stream, which then keeps it alive
// and settles it. If that worker is full, gone or silent, keep is called instead. It must not block.
func (m *Msg) PassTo(worker string, keep func()) {
	q := m.queue
	q.change(func() { q.runEnd = 0 })
	q.stream.bus.offer(topicPass.Subject(worker, q.stream.Name()), func(taken bool) {
		if !taken {
			keep()
			return
		}
		q.stream.bus.held.remove(m)
		m.Release()
	}, []byte(m.Subject), []byte(m.ackSubject), wire.JSON(m.Header), m.Data)
}

// OnPassed hands the messages that other workers pass to this one to handle, until ctx ends.
func (q *Queue) OnPassed(ctx context.Context, handle func(*Msg)) (*nats.Subscription, error) {
	b := q.stream.bus
	return b.onOffer(topicPass.Subject(b.ID, q.stream.Name()), 4, func(m *nats.Msg, fields [][]byte, answer func(bool)) {
		msg := q.wrap(&nats.Msg{Subject: string(fields[0]), Reply: string(fields[1]), Data: bytes.Clone(fields[3]), Sub: m.Sub})
		taken := msg != nil && wire.Unmarshal(fields[2], &msg.Header) == nil
		q.change(func() {
			if taken = taken && ctx.Err() == nil && q.busy < q.slots; taken {
				q.busy++
			}
		})
		answer(taken)
		if taken {
			msg.Passed = true
			b.held.add(msg)
			handle(msg)
		}
	})
}
