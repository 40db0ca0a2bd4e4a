package sim

import (
	"context"
	"errors"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

var errNoAnswer = errors.New("NATS does not answer")

// request is a step that can also fail.
func (w *worker) request() error {
	if w.process.step(); w.suffers(refusal, w.name) {
		return errNoAnswer
	}
	return nil
}

func (w *worker) Env() session.Env               { return w.run }
func (w *worker) Born(session.Lane) wire.Instant { return w.began }

func (w *worker) Load(ctx context.Context, known *session.State) (*session.State, error) {
	if w.bug == trustCache && w.cache != nil && w.chance(0.5) {
		return known, nil
	}
	state, err := store.Load(ctx, w, w.Session(), func(*store.Entry) *session.State { return w.recollect(known) })
	if err == nil {
		w.checkLoaded(state)
	}
	return state, err
}

func (w *worker) Last(context.Context, wire.Session) (*store.Entry, error) {
	if err := w.request(); err != nil {
		return nil, err
	}
	return w.recordAfter(uint64(max(len(w.records), 1) - 1))
}

func (w *worker) After(_ context.Context, _ wire.Session, seq uint64) (*store.Entry, error) {
	if w.chance(0.2) { // or a long replay would never get through the faults
		if err := w.request(); err != nil {
			return nil, err
		}
	}
	return w.recordAfter(seq)
}

func (r *run) recordAfter(seq uint64) (*store.Entry, error) {
	if i := max(int(seq), r.purged); i < len(r.records) {
		return r.records[i], nil
	}
	return nil, bus.ErrNotFound
}

func (w *worker) Append(_ context.Context, before *session.State, step session.Step) (bool, error) {
	if err := w.request(); err != nil {
		return false, err
	}
	if step.Record.Prev != w.lastSeq() && w.bug != appendBlindly {
		w.logf("%s finds that record %d is not the last", w.name, step.Record.Prev)
		return false, nil
	}
	entry := &store.Entry{Record: *step.Record, Seq: uint64(len(w.records) + 1)}
	if w.thorough {
		entry.Record = session.Record{}
		w.require(wire.Unmarshal(wire.JSON(step.Record), &entry.Record) == nil, "a record cannot be read back")
	}
	w.records, step.State.Seq = append(w.records, entry), entry.Seq
	w.logf("%s appends %d: %s", w.name, entry.Seq, lazyJSON{step.Record})
	w.checkRecord(entry, before, step.State)
	w.checkAtRest(step)
	w.react(&entry.Event)
	return true, w.request() // the answer can be lost
}

func (w *worker) Next(_ context.Context, lane session.Lane, after, _ uint64) (*session.Message, error) {
	if err := w.request(); err != nil {
		return nil, err
	}
	for _, m := range w.lanes[lane][after:] {
		if !m.gone {
			return new(m.input.(session.Message)), nil
		}
	}
	return nil, nil
}

func (w *worker) Carry(_ context.Context, commands []session.Command) error {
	if w.bug == carryLate {
		w.postponed = append(w.postponed, commands...)
		return nil
	}
	return w.carry(commands)
}

func (w *worker) carry(commands []session.Command) error {
	for _, command := range commands {
		if err := w.request(); err != nil {
			return err
		}
		w.logf("%s carries out %T %s", w.name, command, lazyJSON{command})
		switch c := command.(type) {
		case session.Send:
			w.checkSend(c.Call, w.known)
			w.send(c.Call, w)
		case session.Stop:
			w.process.stopCall(c)
		case session.SetTimer:
			if w.bug != forgetTimers {
				w.setTimer(c)
			}
		case session.ClearTimer:
			delete(w.timers, timerName{c.Call, c.Approval})
		case session.Nudge:
			w.nudge()
		case session.Recall:
			w.checkRecall(c)
		case session.Alert:
			w.alerted[c.Call] = true
		case session.Erase:
			w.process.erase(c)
		}
	}
	return nil
}

func (r *run) nudge() {
	for _, w := range r.workers {
		if w.asking != nil && !r.suffers(loss, "a nudge") {
			w.post(func(ctx context.Context, k *keeper.Keeper) error { return k.Refresh(ctx) })
		}
	}
}
