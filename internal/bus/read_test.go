package bus_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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

func TestIsNextSeesAnEarlierMessageOfEitherKind(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	for _, subject := range []string{bus.Chat.Of(talk), bus.Chat.Subject("shop", "other"), bus.Control.Of(talk), bus.Chat.Of(talk)} {
		// A publisher's own header must not pass for the server's.
		_, err := b.Inbox.Publish(t.Context(), subject, nats.Header{jetstream.SequenceHeader: {"4"}}, nil)
		must(t, err)
	}
	for _, c := range []struct {
		after, seq uint64
		want       bool
	}{{0, 1, true}, {1, 3, true}, {3, 4, true}, {0, 3, false}, {1, 4, false}, {4, 4, false}, {4, 5, false}} {
		if got := b.Inbox.IsNext(t.Context(), bus.AnyTopic.Of(talk), c.after, c.seq); got != c.want {
			t.Errorf("IsNext(after %d, %d) = %v", c.after, c.seq, got)
		}
	}
}
