package bus

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Msg is a message taken from a [Queue]. It is kept alive until it is settled by Ack or Nak.
// That is not a lease: after a pause or a partition, another worker may hold it too.
type Msg struct {
	Stored
	// Passed is set if another worker pulled the message and passed it on.
	Redelivered, Passed bool

	queue      *Queue
	ackSubject string
	released   atomic.Bool
}

// Ack ends the message.
func (m *Msg) Ack() { m.settle(nil) }

// Nak gives the message back, to be delivered again after a delay.
func (m *Msg) Nak(delay time.Duration) {
	m.queue.change(func() { m.queue.runEnd = 0 })
	if delay <= 0 {
		m.settle([]byte("-NAK"))
		return
	}
	m.settle(fmt.Appendf(nil, `-NAK {"delay":%d}`, delay))
}

// Release frees the message's slot ahead of its settling.
func (m *Msg) Release() {
	if m.released.CompareAndSwap(false, true) {
		m.queue.change(func() { m.queue.busy-- })
	}
}

func (m *Msg) settle(verdict []byte) {
	if m.queue.stream.bus.held.remove(m) {
		m.tell(verdict)
	}
	m.Release()
}

func (m *Msg) tell(verdict []byte) {
	_ = m.queue.stream.bus.Conn.Publish(m.ackSubject, verdict) // if this is lost, the message comes again
}

// heldMessages are the unsettled ones, each with when the server last heard of it.
type heldMessages struct {
	mu    sync.Mutex
	heard map[*Msg]time.Time
}

func (h *heldMessages) add(m *Msg) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.heard == nil {
		h.heard = map[*Msg]time.Time{}
	}
	h.heard[m] = time.Now()
}

func (h *heldMessages) remove(m *Msg) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, held := h.heard[m]
	delete(h.heard, m)
	return held
}

func (h *heldMessages) keepAlive(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for m, heard := range h.heard {
		if now.Sub(heard) > ackWait/3 {
			h.heard[m] = now
			m.tell([]byte("+WPI"))
		}
	}
}
