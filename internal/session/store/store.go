package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Store finds a session in this worker's cache, then in Redis, then in the journal.
type Store struct {
	Journal          Journal
	cache, newcomers *cache
	snapshots        *Snapshots
}

// New returns a store. It closes the snapshots when it is closed.
func New(b *bus.Bus, snapshots *Snapshots) *Store {
	return &Store{Journal: Journal{b}, cache: newCache(cacheBytes), newcomers: newCache(newcomerBytes), snapshots: snapshots}
}

// Close writes the snapshots that are due.
func (st *Store) Close() { st.snapshots.Close() }

// Cached returns what this worker last knew of the session, which may be stale, or nil.
func (st *Store) Cached(s wire.Session) *session.State {
	return cmp.Or(st.cache.get(s), st.newcomers.get(s))
}

// Keep remembers a state, and has its snapshot written off the turn's path.
func (st *Store) Keep(s wire.Session, state *session.State) {
	if state.Seq == 0 || state.Erased() {
		st.Forget(s)
		return
	}
	st.uncache(s)
	if state.Turns <= 1 && state.Idle() {
		st.newcomers.put(s, state)
	} else if !parked(state) {
		st.cache.put(s, state)
	}
	st.snapshots.Save(s, state)
}

// parked reports whether the turn waits for a person. That takes far longer than loading the
// session again, and any number of turns may do it, so they are not worth the worker's memory.
func parked(state *session.State) bool {
	awaited, _ := state.Awaited()
	return state.Turn != nil && awaited == 0 &&
		slices.ContainsFunc(state.Calls, func(c *session.Call) bool { return c.Phase == session.Approving })
}

// Forget drops what this worker has in memory of a session.
func (st *Store) Forget(s wire.Session) {
	st.uncache(s)
	st.snapshots.Cancel(s)
}

func (st *Store) uncache(s wire.Session) {
	st.cache.remove(s)
	st.newcomers.remove(s)
}

// DeleteSnapshot removes the session from Redis.
func (st *Store) DeleteSnapshot(ctx context.Context, s wire.Session) error {
	return st.snapshots.Delete(ctx, s)
}

// worthASnapshot is how many records behind a state must be before Redis is quicker than a replay.
const worthASnapshot = 4

// Load returns the session's present state. known is an earlier one, or nil.
func (st *Store) Load(ctx context.Context, s wire.Session, known *session.State) (*session.State, error) {
	if known == nil {
		known = &session.State{}
	}
	return st.Journal.Load(ctx, s, func(last *Entry) *session.State {
		if last.Index-known.Records < worthASnapshot {
			return known
		}
		if snapshot := st.snapshots.Read(ctx, s); snapshot != nil && snapshot.Seq > known.Seq {
			return snapshot
		}
		return known
	})
}
