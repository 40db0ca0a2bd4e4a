package stats

import (
	"context"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

type rating struct {
	session wire.Session
	session.Feedback
}

// maxScore keeps sums finite, as JSON needs them.
const maxScore = 1e12

// rate gives each score to the versions that its turn called, until ctx ends.
func (r *Recorder) rate(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case f := <-r.ratings:
			versions, err := versionsOfTurn(ctx, store.Journal{Bus: r.bus}, f.session, f.After)
			if err != nil && !bus.Missing(err) && ctx.Err() == nil {
				r.bus.Log.Warn("feedback is left out of the statistics", "app", f.session.App, "session", f.session.ID, "error", err)
			}
			for name, version := range versions {
				r.Add(name, version, Counts{Ratings: 1, Points: min(max(f.Score, -maxScore), maxScore)})
			}
		}
	}
}

// versionsOfTurn reads back from the reply after a sequence to the start of its turn.
// It returns, by skill, the version that was called first.
func versionsOfTurn(ctx context.Context, journal store.Journal, id wire.Session, after uint64) (map[string]string, error) {
	entry, err := journal.After(ctx, id, after)
	if err != nil || entry.Status == event.Rejected || entry.Status == event.Cancelled { // those may have had no turn
		return nil, err
	}
	facts := entry.Facts[:slices.IndexFunc(entry.Facts, func(f session.Fact) bool { return f.Replied })+1]
	sent, versions := map[string]string{}, map[string]string{}
	for {
		for _, f := range slices.Backward(facts) {
			switch {
			case f.Started:
				return versions, nil
			case f.Changed != nil && f.Changed.Phase == session.Sent:
				sent[f.Changed.Call] = f.Changed.Version
			case f.Opened != nil && sent[f.Opened.ID] != "":
				versions[f.Opened.Skill] = sent[f.Opened.ID]
			}
		}
		prev := entry.Prev
		if prev == 0 {
			return nil, nil
		}
		if entry, err = journal.After(ctx, id, prev-1); err != nil || entry.Seq != prev {
			return nil, err
		}
		facts = entry.Facts
	}
}
