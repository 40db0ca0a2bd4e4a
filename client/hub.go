package client

import (
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"
)

const (
	hubBacklog = 32 << 10 // messages
	// listenerBacklog is how many bytes may wait for a slow caller. What is dropped past it is made up for from storage.
	listenerBacklog = 4 << 20
	// everyRequest is the key of listeners that want all of a subject. No request has it as its id.
	everyRequest = ""
)

// hub shares one subscription for each subject among its listeners. All subscriptions feed one
// channel, which keeps deltas and events in the order they arrived and costs no goroutine each.
type hub struct {
	conn     *nats.Conn
	arrivals chan *nats.Msg
	stop     chan struct{}
	closed   chan struct{}

	mu    sync.Mutex
	feeds map[string]*feed
}

type feed struct {
	sub       *nats.Subscription
	listeners map[string][]*listener // by request
}

// listener queues live messages for one caller. The hub's lock guards it.
type listener struct {
	hub     *hub
	request string
	// wants, if set, spares the caller the messages that it has no use for.
	wants    func(*nats.Msg) bool
	subjects []string
	wake     chan struct{}

	queue   []*nats.Msg
	bytes   int
	dropped bool
}

func newHub(conn *nats.Conn) *hub {
	h := &hub{conn: conn, arrivals: make(chan *nats.Msg, hubBacklog), feeds: map[string]*feed{},
		stop: make(chan struct{}), closed: make(chan struct{})}
	go h.run(conn.StatusChanged(nats.CLOSED))
	return h
}

func (h *hub) run(disconnected chan nats.Status) {
	defer close(h.closed)
	defer h.conn.RemoveStatusListener(disconnected)
	for {
		select {
		case m := <-h.arrivals:
			h.deliver(m)
		case <-disconnected:
			return
		case <-h.stop:
			return
		}
	}
}

func (h *hub) close() {
	close(h.stop)
	<-h.closed
}

func (h *hub) deliver(m *nats.Msg) {
	request := gjson.GetBytes(m.Data, "request").Str
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[m.Subject]
	if f == nil {
		return
	}
	for _, l := range f.listeners[everyRequest] {
		l.push(m)
	}
	if request != everyRequest {
		for _, l := range f.listeners[request] {
			l.push(m)
		}
	}
}

// listen starts to queue the messages on these subjects that are about the request.
func (h *hub) listen(request string, wants func(*nats.Msg) bool, subjects ...string) (*listener, error) {
	l := &listener{hub: h, request: request, wants: wants, wake: make(chan struct{}, 1)}
	for _, subject := range subjects {
		if err := l.join(subject); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

func (l *listener) join(subject string) error {
	h := l.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[subject]
	if f == nil {
		sub, err := h.conn.ChanSubscribe(subject, h.arrivals)
		if err != nil {
			return err
		}
		f = &feed{sub, map[string][]*listener{}}
		h.feeds[subject] = f
	}
	f.listeners[l.request] = append(f.listeners[l.request], l)
	l.subjects = append(l.subjects, subject)
	return nil
}

func (l *listener) close() {
	h := l.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subject := range l.subjects {
		f := h.feeds[subject]
		f.listeners[l.request] = slices.DeleteFunc(f.listeners[l.request], func(each *listener) bool { return each == l })
		if len(f.listeners[l.request]) == 0 {
			delete(f.listeners, l.request)
		}
		if len(f.listeners) == 0 {
			delete(h.feeds, subject)
			_ = f.sub.Unsubscribe() // fails only when the connection is closed already
		}
	}
}

func (l *listener) push(m *nats.Msg) {
	if l.wants != nil && !l.wants(m) {
		return
	}
	if l.bytes > listenerBacklog {
		l.dropped = true
		return
	}
	l.queue, l.bytes = append(l.queue, m), l.bytes+len(m.Data)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// take empties the queue, and reports whether messages that followed it were dropped.
func (l *listener) take() (queue []*nats.Msg, dropped bool) {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	queue, dropped = l.queue, l.dropped
	l.queue, l.bytes, l.dropped = nil, 0, false
	return queue, dropped
}
