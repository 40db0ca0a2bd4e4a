package client

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// looksPerSecond bounds the looks that a client takes merely because it has heard nothing.
// An overloaded system is silent too, and they would add to its load.
const looksPerSecond = 50

// follower reads a session's live subjects. Live messages can be lost, so it says when to look in storage.
type follower struct {
	*listener
	client      *Client
	events      string
	onDelta     func(event.Delta)
	reconnected <-chan struct{}
	// pause is the time until the next look. It doubles up to maxPause.
	pause, minPause, maxPause time.Duration
	timer                     *time.Timer
}

func (s Session) follow(request string, o *options) (*follower, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	f := &follower{client: s.client, events: bus.Event.Of(s.name), onDelta: o.onDelta,
		reconnected: s.client.bus.Reconnected(), minPause: time.Second, maxPause: time.Minute}
	if o.batch { // a recall has the session's batch requests admitted ahead of their turn
		f.minPause, f.maxPause = 30*time.Second, time.Hour
	}
	subjects := []string{f.events}
	if o.onDelta != nil {
		subjects = append(subjects, bus.Delta.Of(s.name))
	}
	var wants func(*nats.Msg) bool
	if request != everyRequest && o.onDelta == nil && o.onEvent == nil {
		wants = isReply
	}
	var err error
	f.listener, err = s.client.hub.listen(request, wants, subjects...)
	f.pause = 4 * f.minPause
	f.timer = time.NewTimer(f.pause)
	return f, err
}

func isReply(m *nats.Msg) bool {
	t := typeOf(m.Data)
	return t == event.Reply || t == wire.Repeated
}

// next waits for messages, or until some may have been missed.
func (f *follower) next(ctx context.Context) (messages []*nats.Msg, missed bool, err error) {
	select {
	case <-f.wake:
		messages, missed = f.take()
		return messages, missed, nil
	case <-f.reconnected:
		f.reconnected = f.client.bus.Reconnected()
		f.pause, missed = f.minPause, true
	case <-f.timer.C:
		if missed = f.client.looks.Allow(); missed {
			f.pause = min(2*f.pause, f.maxPause)
		}
	case <-f.hub.closed:
		return nil, false, ErrClosed
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	f.timer.Reset(f.pause/2 + rand.N(f.pause))
	return nil, missed, nil
}

// passDelta hands m to the callback if it is a delta, and reports whether it was.
func (f *follower) passDelta(m *nats.Msg) bool {
	if m.Subject == f.events {
		return false
	}
	var d event.Delta
	if wire.Unmarshal(m.Data, &d) == nil {
		f.onDelta(d)
	}
	return true
}
