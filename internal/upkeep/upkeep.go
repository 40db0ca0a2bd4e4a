// Package upkeep is the housework of agent workers. One of them does most of it for the whole
// fleet: it trims the queues, ends or moves the calls that no worker takes, erases sessions past
// their retention, and stops requests before the disk is full. Two workers at it do no harm.
package upkeep

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
)

const (
	interval   = 500 * time.Millisecond
	roundLimit = 5 * time.Second
)

// Upkeep is one worker's share in the housework.
type Upkeep struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
	Config  *config.Config

	refusal atomic.Pointer[event.Error]
	search  callSearch
	pace    pace
}

// Refusal says why new requests cannot be taken now, or returns nil.
func (u *Upkeep) Refusal() *event.Error { return u.refusal.Load() }

// Run works until ctx ends. Each chore has its own goroutine, so that one which hangs delays no other.
func (u *Upkeep) Run(ctx context.Context) {
	b := u.Bus
	calls := &callKeeper{bus: b, vacant: map[string]time.Time{}}
	room := &roomKeeper{bus: b, refusal: &u.refusal}
	defer room.stopTurningAway()
	old := &retention{bus: b, apps: u.Config.Apps, progress: map[string]*progress{}}

	var chores sync.WaitGroup
	chores.Go(func() {
		u.repeat(ctx, "cannot tend the calls", func(ctx context.Context, view *catalog.View) error {
			if !view.Leads(b.ID) || !b.Conn.IsConnected() {
				clear(calls.vacant)
				return nil
			}
			return calls.tend(ctx, view)
		})
	})
	chores.Go(func() {
		u.repeat(ctx, "cannot trim the queues or watch the disk", func(ctx context.Context, view *catalog.View) error {
			// A full disk takes no heartbeats, and then nobody leads.
			if !view.Leads(b.ID) && len(view.Agents) > 0 {
				return room.follow(ctx)
			}
			return errors.Join(trim(ctx, b.Inbox), trim(ctx, b.Batches), room.lead(ctx))
		})
	})
	chores.Go(func() {
		u.repeat(ctx, "cannot erase old sessions", func(ctx context.Context, view *catalog.View) error {
			if !view.Leads(b.ID) {
				clear(old.progress)
				return nil
			}
			return old.tend(ctx)
		})
	})
	chores.Wait()
}

// repeat does a chore until ctx ends, and logs only the first of a run of failures.
func (u *Upkeep) repeat(ctx context.Context, problem string, chore func(context.Context, *catalog.View) error) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for failing := false; ; {
		round, cancel := context.WithTimeout(ctx, roundLimit)
		err := chore(round, u.Catalog.View())
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			u.Bus.Log.Warn(problem+"; trying again", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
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
