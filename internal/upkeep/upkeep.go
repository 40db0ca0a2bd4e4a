// Package upkeep is the housework that one agent worker does for the whole fleet: it trims the
// queues, and ends or moves the calls that no worker takes. Two workers at it do no harm.
package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
)

const interval = 500 * time.Millisecond

// Upkeep is one worker's share in the housework.
type Upkeep struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
	Config  *config.Config
}

// Refusal says why new requests cannot be taken now, or returns nil.
func (u *Upkeep) Refusal() *event.Error { return nil }

// Run works until ctx ends, whenever this worker leads.
func (u *Upkeep) Run(ctx context.Context) {
	b, c := u.Bus, u.Catalog
	calls := &callKeeper{bus: b, vacant: map[string]time.Time{}}
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		view := c.View()
		if !view.Leads(b.ID) || !b.Conn.IsConnected() {
			clear(calls.vacant)
			continue
		}
		round, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := errors.Join(trim(round, b.Inbox), trim(round, b.Batches), calls.tend(round, view))
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			b.Log.Warn("cannot tend the queues; trying again", "error", err)
		}
		failing = err != nil
	}
}

// trim removes the messages that agent workers have acknowledged.
func trim(ctx context.Context, s *bus.Stream) error {
	stream, err := s.Info(ctx, "")
	if err != nil || stream.State.Msgs == 0 {
		return err
	}
	consumer, err := s.Consumer(ctx, bus.AgentConsumer)
	if err != nil || consumer.AckFloor.Stream < stream.State.FirstSeq {
		return err
	}
	return s.Purge(ctx, "", consumer.AckFloor.Stream)
}
