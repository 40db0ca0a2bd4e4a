package bus_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
)

func TestADeliveredMessageIsNotTakenForGoneWhileTheLeaderLags(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	subject := bus.Chat.Of(talk)
	// The message is stored only after the first read has missed it.
	sub, err := b.Conn.Subscribe("$JS.API.STREAM.INFO."+b.Inbox.Name(), func(*nats.Msg) { b.Inbox.Start(subject, nil, nil) })
	must(t, err)
	must(t, sub.AutoUnsubscribe(1))
	if m, err := b.Inbox.NextAsOf(t.Context(), subject, 0, 1); err != nil || m.Sequence != 1 {
		t.Fatalf("got %v, %v", m, err)
	}
	must(t, b.Inbox.Purge(t.Context(), "", 1))
	if _, err := b.Inbox.NextAsOf(t.Context(), subject, 0, 1); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("a message that is gone gives %v", err)
	}
}
