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

// erase removes what precedes the session's tombstone, which follows a sequence. It first sets the
// timer that does all of it again, since the purges take away the message that would bring a
// worker back here after a crash.
func (w world) erase(ctx context.Context, after uint64) error {
	m, tombstone, err := w.tombstone(ctx, after)
	if tombstone == nil {
		return err
	}
	err = w.Bus.SetTimer(ctx, w.id, wire.Timer{Call: "erased" + strconv.FormatUint(m.Sequence, 10),
		At: wire.Now().Add(tombstoneLife), Tombstone: m.Sequence})
	if err != nil {
		return err
	}
	_ = w.store.DeleteSnapshot(ctx, w.id) // removeTombstone insists
	return w.purge(ctx, m, tombstone)
}

// tombstone returns the session's first record after a sequence, and its state, if it is a tombstone.
func (w world) tombstone(ctx context.Context, after uint64) (*bus.Stored, *session.State, error) {
	m, err := w.Bus.Journal.Next(ctx, bus.Journal.Of(w.id), after)
	if errors.Is(err, bus.ErrNotFound) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	entry, err := w.store.Journal.Decode(ctx, w.id, m.Sequence, m.Data)
	if err != nil || len(entry.Facts) == 0 || entry.Facts[0].Checkpoint == nil {
		return nil, nil, err
	}
	if state := (&session.State{}).Apply(&entry.Record, entry.Seq); state.Erased() {
		return m, state, nil
	}
	return nil, nil, nil
}

// purge clears every store up to the tombstone m. The session may have been used again since.
func (w world) purge(ctx context.Context, m *bus.Stored, tombstone *session.State) error {
	b := w.Bus
	b.Signal(bus.Erased, bus.Signal{Session: w.id})
	steps := []func() error{
		func() error { return b.PurgeObjects(ctx, w.id, m.Time) },
		func() error { return b.BlankClaims(ctx, w.id, m.Time) },
		func() error { return b.Once.RemoveUntil(ctx, bus.Once.Subject(w.id.App, w.id.ID, "*"), m.Time) },
		func() error { return b.PurgeTimers(ctx, w.id, m.Time) },
		func() error { return b.Journal.Remove(ctx, bus.Journal.Of(w.id), m.Sequence-1) },
		func() error { return w.release.shadows.Erase(ctx, w.id) }, // after the journal
		func() error { return b.Results.RemoveUntil(ctx, bus.Result.Of(w.id), m.Time) },
	}
	for _, l := range w.lanes {
		steps = append(steps, func() error { return l.Stream().Remove(ctx, l.topic.Of(w.id), tombstone.LastAdmitted(l.id, l.born())) })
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
	stored, tombstone, err := world{w, id}.tombstone(w.working, t.Tombstone-1)
	if tombstone != nil && stored.Sequence == t.Tombstone {
		err = world{w, id}.purge(w.working, stored, tombstone)
	}
	if err == nil {
		err = w.eraseCalls(id, t.At.Time().Add(-tombstoneLife/2))
	}
	if err == nil {
		err = w.Bus.Journal.Remove(w.working, bus.Journal.Of(id), t.Tombstone)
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
