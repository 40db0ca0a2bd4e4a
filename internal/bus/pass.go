package bus

import (
	"context"
	"maps"

	"github.com/nats-io/nats.go"
)

// topicPass carries messages from the worker that pulled them to the one that should have them: <worker>.<stream>.
const topicPass Topic = "pass"

const (
	passedSubject = "Skillbus-Subject"
	passedAck     = "Skillbus-Ack"
)

// PassTo gives the message to another worker's queue of the same stream, which then keeps it alive
// and settles it. If that worker is full, gone or silent, keep is called instead. It must not block.
func (m *Msg) PassTo(worker string, keep func()) {
	q := m.queue
	q.change(func() { q.runEnd = 0 })
	header := maps.Clone(m.Header)
	if header == nil {
		header = nats.Header{}
	}
	header.Set(passedSubject, m.Subject)
	header.Set(passedAck, m.ackSubject)
	passed := nats.Msg{Subject: topicPass.Subject(worker, q.stream.Name()), Header: header, Data: m.Data}
	q.stream.bus.requester.send(passed, func(answer *nats.Msg, err error) {
		if err != nil || string(answer.Data) != handoffTaken {
			keep()
			return
		}
		q.stream.bus.held.remove(m)
		m.Release()
	})
}

// OnPassed hands the messages that other workers pass to this one to handle, until ctx ends.
func (q *Queue) OnPassed(ctx context.Context, handle func(*Msg)) (*nats.Subscription, error) {
	b := q.stream.bus
	return b.Conn.Subscribe(topicPass.Subject(b.ID, q.stream.Name()), func(m *nats.Msg) {
		msg := q.wrap(&nats.Msg{Subject: m.Header.Get(passedSubject), Reply: m.Header.Get(passedAck), Header: m.Header, Data: m.Data, Sub: m.Sub})
		taken := false
		q.change(func() {
			if taken = msg != nil && ctx.Err() == nil && q.busy < q.slots; taken {
				q.busy++
			}
		})
		answer(m, taken)
		if taken {
			msg.Passed = true
			b.held.add(msg)
			handle(msg)
		}
	})
}
