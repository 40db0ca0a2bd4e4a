package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// SignalKind says what a [Signal] asks for.
type SignalKind string

// The kinds of signal.
const (
	// StopCall asks the skill worker that runs the call to stop it.
	StopCall SignalKind = "stop"
	// Refresh tells the agent worker that is asking the model that its session has changed.
	Refresh SignalKind = "refresh"
	// Erased asks every worker to forget what it has cached of the session.
	Erased SignalKind = "erased"
)

// Signal is a hint to all workers. It is not stored, so losing one may cost only time.
type Signal struct {
	Session wire.Session `json:"session"`
	Call    string       `json:"call,omitempty"`
}

// Signal broadcasts s.
func (b *Bus) Signal(kind SignalKind, s Signal) {
	_ = b.Conn.Publish(topicSignal.Subject(string(kind)), wire.JSON(s))
}

// OnSignal passes the signals of one kind to handle, which must not block.
func (b *Bus) OnSignal(kind SignalKind, handle func(Signal)) (*nats.Subscription, error) {
	return b.Conn.Subscribe(topicSignal.Subject(string(kind)), func(m *nats.Msg) {
		var s Signal
		if wire.Unmarshal(m.Data, &s) == nil {
			handle(s)
		}
	})
}

// AlertSubject carries the alerts of one kind, or with "*" of all.
func AlertSubject(kind event.AlertKind) string { return topicAlert.Subject(string(kind)) }

// Alert stores an alert. One with the same key as another of the last two minutes is dropped.
func (b *Bus) Alert(ctx context.Context, key string, a event.Alert) error {
	a.At = time.Now().UTC()
	header := nats.Header{jetstream.MsgIDHeader: {string(a.Kind) + " " + key}}
	_, err := b.Alerts.Publish(ctx, AlertSubject(a.Kind), header, wire.JSON(a))
	return err
}
