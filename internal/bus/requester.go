package bus

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// answerWait bounds one round trip. It is well under ackWait, so a lost write is sent again
// before its input goes to another worker.
const answerWait = 2 * time.Second

// requester is request/reply without a goroutine or timer for each request,
// so that one caller can have several writes under way.
type requester struct {
	conn   *nats.Conn
	sub    *nats.Subscription
	prefix string

	mu      sync.Mutex
	next    uint64
	waiting map[uint64]waiter
}

type waiter struct {
	until  time.Time
	answer func(*nats.Msg, error)
}

func newRequester(conn *nats.Conn) (r *requester, err error) {
	r = &requester{conn: conn, prefix: conn.NewInbox() + ".", waiting: map[uint64]waiter{}}
	r.sub, err = conn.Subscribe(r.prefix+"*", r.receive)
	return r, err
}

// send publishes m and calls answer exactly once. answer must not block.
func (r *requester) send(m nats.Msg, answer func(*nats.Msg, error)) {
	r.mu.Lock()
	r.next++
	id := r.next
	r.waiting[id] = waiter{time.Now().Add(answerWait), answer}
	r.mu.Unlock()
	m.Reply = r.prefix + strconv.FormatUint(id, 10)
	if err := r.conn.PublishMsg(&m); err != nil {
		r.finish(id, nil, err)
	}
}

// request is send for a caller that waits.
func (r *requester) request(ctx context.Context, m nats.Msg) (*nats.Msg, error) {
	type answer struct {
		msg *nats.Msg
		err error
	}
	done := make(chan answer, 1)
	r.send(m, func(msg *nats.Msg, err error) { done <- answer{msg, err} })
	select {
	case a := <-done:
		return a.msg, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *requester) receive(m *nats.Msg) {
	id, _ := strconv.ParseUint(m.Subject[len(r.prefix):], 10, 64)
	if len(m.Data) == 0 && m.Header.Get("Status") == "503" {
		r.finish(id, nil, nats.ErrNoResponders)
		return
	}
	r.finish(id, m, nil)
}

func (r *requester) finish(id uint64, m *nats.Msg, err error) {
	r.mu.Lock()
	w, ok := r.waiting[id]
	delete(r.waiting, id)
	r.mu.Unlock()
	if ok {
		w.answer(m, err)
	}
}

func (r *requester) expire(now time.Time) {
	var late []uint64
	r.mu.Lock()
	for id, w := range r.waiting {
		if now.After(w.until) {
			late = append(late, id)
		}
	}
	r.mu.Unlock()
	for _, id := range late {
		r.finish(id, nil, nats.ErrTimeout)
	}
}

func (r *requester) close() {
	_ = r.sub.Unsubscribe() // fails only when the connection is closed already
	r.expire(time.Now().Add(2 * answerWait))
}
