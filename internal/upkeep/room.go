package upkeep

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
)

// A NATS that reaches a limit refuses every write, so it could store neither a reply nor the
// message that asks for an erasure. These shares of the tightest limit keep it from getting there.
const (
	// From refuseAt, new requests are rejected. From closeAt they are not even stored, since a rejection takes room too.
	refuseAt, closeAt = 0.80, 0.85
	// Either lasts until the use is lower by relief.
	relief = 0.02

	// rejectionBytes is about what the journal needs for the least answer to a stored request.
	rejectionBytes = 512

	// Limits seldom change, but one that refuses requests is likely to be raised.
	surveyEvery, surveyWhileRefusing = 10 * time.Minute, 5 * time.Second
)

// roomKeeper stops new requests while there is still room to finish those under way.
type roomKeeper struct {
	bus     *bus.Bus
	refusal *atomic.Pointer[event.Error]

	// The last survey found these. It is outdated after a reconnect, since NATS may have been restarted.
	capacity int64
	limited  []*bus.Stream
	surveyed time.Time
	outdated <-chan struct{}

	// The use has been within a percent of used since the time moved.
	used  int64
	moved time.Time

	turningAway func()
}

// gauge is the use of one limit.
type gauge struct {
	name, unit  string
	used, limit int64
}

func (g gauge) share() float64 { return float64(g.used) / float64(g.limit) }

// follow adopts what the leader has decided.
func (k *roomKeeper) follow(ctx context.Context) error {
	k.stopTurningAway()
	intake, err := k.bus.Intake(ctx)
	if err == nil {
		k.adopt(intake)
	}
	return err
}

func (k *roomKeeper) adopt(intake bus.Intake) {
	if intake.Refusal == "" {
		k.refusal.Store(nil)
		return
	}
	k.refusal.Store(&event.Error{Code: event.QuotaExceeded, Message: intake.Refusal})
}

// lead decides for all whether requests are taken.
func (k *roomKeeper) lead(ctx context.Context) error {
	was, err := k.bus.Intake(ctx)
	if err != nil {
		return err
	}
	k.adopt(was)
	tightest, err := k.measure(ctx, was.Refusal != "")
	if err != nil {
		return err
	}
	next := decide(was, tightest)
	k.adopt(next)
	if next != was {
		k.stopTurningAway() // first, or a request would be both stored and turned away
		if err := k.bus.SetIntake(ctx, next); err != nil {
			return err
		}
	}
	if next.Closed && k.turningAway == nil {
		if k.turningAway, err = k.bus.TurnAway(next.Refusal); err != nil {
			return err
		}
	}
	switch next.Refusal {
	case was.Refusal:
	case "":
		k.bus.Log.Info("there is room again, so new requests are taken")
	default:
		k.bus.Log.Error(next.Refusal, "used", tightest.used, "limit", tightest.limit)
		return k.bus.Alert(ctx, tightest.name, event.Alert{Kind: event.AlertStorageFull, Message: next.Refusal})
	}
	return nil
}

func decide(was bus.Intake, g gauge) bus.Intake {
	past := func(mark float64, already bool) bool {
		return g.share() >= mark || already && g.share() >= mark-relief
	}
	if !past(refuseAt, was.Refusal != "") {
		return bus.Intake{}
	}
	return bus.Intake{Closed: past(closeAt, was.Closed), Refusal: fmt.Sprintf(
		"storage is nearly full, so new requests are refused until an operator erases sessions or raises the limit on %s of %s", g.unit, g.name)}
}

func (k *roomKeeper) stopTurningAway() {
	if k.turningAway != nil {
		k.turningAway()
		k.turningAway = nil
	}
}

// measure returns the limit that is nearest. Requests that wait count as if they were answered already.
func (k *roomKeeper) measure(ctx context.Context, refusing bool) (gauge, error) {
	storage, err := k.bus.Storage(ctx)
	if err != nil {
		return gauge{}, err
	}
	if change := storage.Used - k.used; max(change, -change) > k.capacity/100 {
		k.used, k.moved = storage.Used, time.Now()
	}
	if err := k.survey(ctx, refusing, storage); err != nil {
		return gauge{}, err
	}
	var waiting int64
	for _, s := range []*bus.Stream{k.bus.Inbox, k.bus.Batches} {
		consumer, err := s.Consumer(ctx, bus.AgentConsumer)
		if err != nil {
			return gauge{}, err
		}
		waiting += int64(consumer.NumPending)
	}
	gauges := []gauge{{"the NATS server or account", "bytes", storage.Used + waiting*rejectionBytes, k.capacity}}
	for _, s := range k.limited {
		info, err := s.Info(ctx, "")
		if err != nil {
			return gauge{}, err
		}
		var owed int64
		if s == k.bus.Journal {
			owed = waiting
		}
		gauges = append(gauges,
			gauge{s.Name(), "bytes", int64(info.State.Bytes) + owed*rejectionBytes, info.Config.MaxBytes},
			gauge{s.Name(), "messages", int64(info.State.Msgs) + owed, info.Config.MaxMsgs})
	}
	tightest := gauges[0]
	for _, g := range gauges[1:] {
		if g.limit > 0 && g.share() > tightest.share() {
			tightest = g
		}
	}
	return tightest, nil
}

// survey finds the limits, if it is time to.
func (k *roomKeeper) survey(ctx context.Context, refusing bool, storage bus.Storage) error {
	select {
	case <-k.outdated:
	default:
		if age := time.Since(k.surveyed); age < surveyWhileRefusing || age < surveyEvery && !refusing {
			return nil
		}
	}
	outdated := k.bus.Reconnected()
	capacity, err := k.bus.Capacity(ctx)
	if err != nil {
		return err
	}
	// A cluster's answer rests on what its servers last told each other, which overstates the room while use grows.
	if k.capacity > 0 && storage.Limit == 0 && k.bus.Conn.ConnectedClusterName() != "" && time.Since(k.moved) < time.Minute {
		capacity = min(capacity, k.capacity)
	}
	var limited []*bus.Stream
	// Turns under way write to these. A full inbox or batch stream refuses requests by itself.
	b := k.bus
	for _, s := range []*bus.Stream{b.Journal, b.Calls, b.Results, b.Timers, b.Claims, b.Once, b.Objects, b.Counters} {
		info, err := s.Info(ctx, "")
		if err != nil {
			return err
		}
		if info.Config.MaxBytes > 0 || info.Config.MaxMsgs > 0 {
			limited = append(limited, s)
		}
	}
	k.capacity, k.limited, k.surveyed, k.outdated = capacity, limited, time.Now(), outdated
	return nil
}
