package shadow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	// replayers leaves a worker's other shadow slots to live traffic's copies.
	replayers = 4
	// maxSearch is how many of the journal's latest records are searched for calls.
	maxSearch = 1 << 20
)

// Replay sends up to limit of the skill's latest recorded calls to a shadow version, and returns
// how many it sent. They are in the version's report by then.
func Replay(ctx context.Context, b *bus.Bus, view *catalog.View, name, version string, limit int) (int, error) {
	v, err := Query{Skill: name, Version: version}.version(view)
	switch {
	case err != nil:
		return 0, err
	case limit < 1 || limit > MaxRecords/5:
		return 0, fmt.Errorf("the limit is %d; want 1 to %d calls", limit, MaxRecords/5)
	case v.Stage != skill.StageShadow:
		return 0, fmt.Errorf("%s is %s; only a version in shadow takes a replay", catalog.Ref(name, v.Version), v.Stage)
	case len(v.Workers) == 0:
		return 0, fmt.Errorf("%s has no worker", catalog.Ref(name, v.Version))
	}
	starts, err := findCalls(ctx, b, name, limit)
	if err != nil {
		return 0, fmt.Errorf("search the journal: %w", err)
	}
	r := &replay{records: records{b, Stream(b)}, view: view, version: v}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(replayers)
	sessions := map[wire.Session][]start{}
	for _, s := range starts {
		sessions[s.session] = append(sessions[s.session], s)
	}
	for own := range maps.Values(sessions) {
		group.Go(func() error { return r.session(ctx, own) })
	}
	err = group.Wait()
	return int(r.sent.Load()), err
}

// start is where the journal says that a call began.
type start struct {
	session wire.Session
	call    string
	// from is where a replay of the session must begin to reach it.
	from uint64
}

// findCalls returns the latest calls to a skill. It reads ever longer stretches back from the journal's end.
func findCalls(ctx context.Context, b *bus.Bus, name string, limit int) (starts []start, err error) {
	info, err := b.Journal.Info(ctx, "")
	if bus.Missing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	mention, last := append([]byte(`"skill":`), wire.JSON(name)...), info.State.LastSeq
	for end, length := last, uint64(1024); end >= max(info.State.FirstSeq, 1) && len(starts) < limit && last-end < maxSearch; length *= 2 {
		after := end - min(length, end)
		var found []start
		for m, err := range b.Journal.Scan(ctx, bus.Range{After: after}) {
			if err != nil {
				return nil, err
			}
			if m.Sequence > end {
				break
			}
			_, id, ok := bus.Split(m.Subject)
			if !ok || !bytes.Contains(m.Data, mention) {
				continue
			}
			for _, opened := range gjson.GetBytes(m.Data, "facts.#.opened").ForEach {
				if opened.Get("skill").Str == name {
					found = append(found, start{id, opened.Get("id").Str, gjson.GetBytes(m.Data, "from").Uint()})
				}
			}
		}
		starts, end = append(found, starts...), after
	}
	return starts[max(len(starts)-limit, 0):], nil
}

type replay struct {
	records
	view    *catalog.View
	version *catalog.Version
	sent    atomic.Int64
}

// session folds one session's records, so that each call is copied with the context that it had.
func (r *replay) session(ctx context.Context, starts []start) error {
	id, state, open := starts[0].session, &session.State{}, map[string]bool{}
	for _, s := range starts {
		open[s.call] = true
	}
	from := slices.MinFunc(starts, func(a, b start) int { return cmp.Compare(a.from, b.from) }).from
	for entry, err := range (store.Journal{Bus: r.bus}).Entries(ctx, id, from) {
		if bus.Missing(err) || err == nil && (len(open) == 0 || !state.Precedes(&entry.Record)) {
			return nil // all is sent, or the session was erased meanwhile
		}
		if err != nil {
			return err
		}
		for _, e := range stats.Endings(state, &entry.Record) {
			if open[e.Call.ID] && copyable(state, e, r.version) {
				delete(open, e.Call.ID)
				if err := r.send(ctx, origin{id, entry.Seq}, state, e); err != nil {
					return err
				}
			}
		}
		state = state.Apply(&entry.Record, entry.Seq)
	}
	return nil
}

// send waits for room, as live traffic's copies do not.
func (r *replay) send(ctx context.Context, from origin, state *session.State, e stats.Ending) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(time.Second),
		backoff.WithMaxElapsedTime(r.version.Timeout.Duration()+answerGrace))
	err := backoff.Retry(func() error {
		err := r.copy(ctx, from, r.view, r.version, state, e)
		if err != nil && !errors.Is(err, errSkipped) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx))
	if err == nil {
		r.sent.Add(1)
	}
	return err
}
