package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/session"
)

// clockSlack allows for the batch stream and the inbox being on servers whose clocks differ.
const clockSlack = time.Second

// catchUp admits the session's messages that were published before m, whichever workers they
// went to, and reports whether m itself is still stored.
func (k *Keeper) catchUp(ctx context.Context, h *hold, m session.Message) (bool, error) {
	after := k.state.LastAdmitted(m.Lane, m.Born)
	for after < m.Seq && !h.Follows(ctx, after) {
		next, err := k.world.Next(ctx, m.Lane, after, m.Seq)
		if err != nil || next == nil || next.Seq > m.Seq {
			return false, err
		}
		if next.Seq == m.Seq {
			break
		}
		if err := k.admitBatchBefore(ctx, h, *next); err != nil {
			return false, err
		}
		if err := k.commit(ctx, h.key, *next); err != nil {
			return false, err
		}
		after = max(next.Seq, k.state.LastAdmitted(m.Lane, m.Born))
	}
	return true, k.admitBatchBefore(ctx, h, m)
}

var errStreamRemade = errors.New("the batch stream was made anew while it was being read")

// admitBatchBefore keeps a control message from overtaking the batch request that it is about.
func (k *Keeper) admitBatchBefore(ctx context.Context, h *hold, m session.Message) error {
	return k.admitBatchWhile(ctx, h, m, func() bool { return true })
}

func (k *Keeper) admitBatchWhile(ctx context.Context, h *hold, m session.Message, carries func() bool) error {
	if !m.Control {
		return nil
	}
	until := m.At.Add(clockSlack)
	switch c, err := event.ParseControl(m.Body); {
	case err != nil, c.Action == event.Recall:
		return nil
	case c.Action == event.Erase:
		until = m.At // a later request must outlive the erasure
	}
	// Once m is admitted, another holder may have acknowledged h, which can then carry nothing more.
	for carries() && k.state.LastAdmitted(m.Lane, m.Born) < m.Seq {
		after := k.state.LastAdmitted(session.BatchLane, k.world.Born(session.BatchLane))
		next, err := k.world.Next(ctx, session.BatchLane, after, 0)
		if err != nil || next == nil || next.At > until {
			return err
		}
		step := k.state.Decide(k.world.Env(), h.key, *next)
		if step.Record == nil {
			return errStreamRemade
		}
		if _, err := k.store(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// admitInTime keeps an alarm from overtaking an answer that was stored before its time.
func (k *Keeper) admitInTime(ctx context.Context, h *hold, a session.Alarm) error {
	if err := k.load(ctx); err != nil {
		return err
	}
	// Once the wait is over, another holder may have acknowledged h, which can then carry nothing more.
	waiting := func() bool { return k.state.Awaits(a) }
	for after := uint64(0); waiting(); {
		after = max(after, k.state.LastAdmitted(session.ChatLane, k.world.Born(session.ChatLane)))
		next, err := k.world.Next(ctx, session.ChatLane, after, 0)
		if err != nil || next == nil || next.At > a.At {
			return err
		}
		if err := k.admitBatchWhile(ctx, h, *next, waiting); err != nil || !waiting() {
			return err
		}
		step := k.state.Decide(k.world.Env(), h.key, *next)
		if step.Record == nil { // it changes nothing, and is left to its own holder
			after = next.Seq
		} else if _, err := k.store(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
