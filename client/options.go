package client

import "github.com/skillbus/skillbus/event"

// Option adjusts a call. A method ignores those that mean nothing to it.
type Option func(*options)

type options struct {
	onEvent     func(event.Event)
	onDelta     func(event.Delta)
	onStored    func()
	onLive      func()
	traceParent string
	batch       bool
	leaveData   bool
}

func gather(all []Option) *options {
	o := new(options)
	for _, set := range all {
		set(o)
	}
	return o
}

// OnEvent passes on the request's events up to its reply, which is returned instead. They are live,
// so some are missed while NATS is away. Callbacks run in the caller's goroutine, and delay nobody else.
func OnEvent(f func(event.Event)) Option { return func(o *options) { o.onEvent = f } }

// OnDelta passes on the answer's text while it is written. With Ask it sets the request's Stream.
// With Watch it gets the deltas of every request.
func OnDelta(f func(event.Delta)) Option { return func(o *options) { o.onDelta = f } }

// OnStored is called once Ask has stored the request, from when it will be answered whatever happens to the caller.
func OnStored(f func()) Option { return func(o *options) { o.onStored = f } }

// OnLive is called once Watch has yielded what was stored, from when it misses no delta.
func OnLive(f func()) Option { return func(o *options) { o.onLive = f } }

// TraceParent continues a W3C trace.
func TraceParent(header string) Option { return func(o *options) { o.traceParent = header } }

// Batch runs the request only on capacity that chat leaves free.
func Batch() Option { return func(o *options) { o.batch = true } }

// LeaveData leaves a reply's DataObject as it is. [Session.Object] fetches it later.
func LeaveData() Option { return func(o *options) { o.leaveData = true } }
