package agent

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

// tombstoneLife outlasts any worker that still has one of the session's old messages in hand.
const tombstoneLife = 5 * time.Second

// erase removes from every store what precedes the session's tombstone. The session may have
// been used again since, so each purge is bounded. The queues come last: one of their messages
// is what brings a worker back here after a crash.
func (w world) erase(ctx context.Context, after uint64) error {
	b := w.Bus
	m, err := b.Journal.Next(ctx, bus.Journal.Of(w.id), after)
	if errors.Is(err, bus.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	entry, err := w.store.Journal.Decode(ctx, w.id, m.Sequence, m.Data)
	if err != nil || len(entry.Facts) == 0 || entry.Facts[0].Checkpoint == nil {
		return err
	}
	tombstone := (&session.State{}).Apply(&entry.Record, entry.Seq)
	if !tombstone.Erased() {
		return nil // it has gone, so all of this was done
	}
	b.Signal(bus.Erased, bus.Signal{Session: w.id})
	_ = w.store.DeleteSnapshot(ctx, w.id) // removeTombstone insists
	steps := []func() error{
		func() error { return b.PurgeObjects(ctx, w.id, m.Time) },
		func() error { return b.BlankClaims(ctx, w.id, m.Time) },
		func() error { return b.Once.PurgeUntil(ctx, bus.Once.Subject(w.id.App, w.id.ID, "*"), m.Time) },
		func() error { return b.PurgeTimers(ctx, w.id, m.Time) },
		func() error { return b.Journal.Purge(ctx, bus.Journal.Of(w.id), after) },
		func() error { return w.release.shadows.Erase(ctx, w.id) }, // after the journal
		func() error {
			return b.SetTimer(ctx, w.id, wire.Timer{Call: "erased" + strconv.FormatUint(m.Sequence, 10),
				At: wire.Now().Add(tombstoneLife), Tombstone: m.Sequence})
		},
		func() error { return b.Results.PurgeUntil(ctx, bus.Result.Of(w.id), m.Time) },
	}
	for _, l := range w.lanes {
		steps = append(steps, func() error { return l.Stream().Purge(ctx, l.topic.Of(w.id), tombstone.LastAdmitted(l.id, l.born())) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// removeTombstone takes away the last trace of an erased session. It also deletes the snapshot
// again, which another worker may have written late, and keeps at that while Redis is away.
func (w *worker) removeTombstone(m *bus.Msg, t wire.Timer) {
	_, id, _ := bus.Split(m.Subject)
	err := w.eraseCalls(id, t.At.Time().Add(-tombstoneLife/2))
	if err == nil {
		err = w.Bus.Journal.Purge(w.working, bus.Journal.Of(id), t.Tombstone)
	}
	if age := time.Since(t.At.Time()); err == nil && age < store.SnapshotLife {
		err = w.store.DeleteSnapshot(w.working, id)
	}
	if err != nil {
		m.Nak(min(max(time.Since(t.At.Time()), time.Second), 10*time.Minute))
		return
	}
	m.Ack()
}

// eraseCalls removes the session's ended calls that trimming has not reached, since they lie behind
// another session's slow one. The session may have been used again, so its open calls are spared.
func (w *worker) eraseCalls(id wire.Session, until time.Time) error {
	calls, err := w.upkeep.StoredCalls(w.working, id, until)
	if err != nil || len(calls) == 0 {
		return err
	}
	state, err := w.store.Load(w.working, id, nil)
	for _, c := range calls {
		if err == nil && state.Call(c.ID) == nil {
			err = w.Bus.Calls.Delete(w.working, c.Subject, c.Sequence)
		}
	}
	return err
}
