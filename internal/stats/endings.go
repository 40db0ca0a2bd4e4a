package stats

import (
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Ending is how one version's go at a call ended, before any fallback.
type Ending struct {
	// Call is as it stood while the version had it.
	Call    *session.Call
	Outcome *wire.Outcome
	Took    time.Duration
	// Replaced is set if the stable version or a fallback skill takes the call over.
	Replaced bool
}

// Endings lists those in a record. A call that is sent on to another version has no Outcome, as the journal keeps none.
func Endings(before *session.State, r *session.Record) (endings []Ending) {
	for i := range r.Facts {
		ch := r.Facts[i].Changed
		if ch == nil || ch.Outcome == nil && ch.Phase != session.Sent {
			continue
		}
		c := before.Call(ch.Call)
		if c == nil || c.Dispatch == 0 || c.Phase != session.Sent && c.Phase != session.Pending && c.Phase != session.Stepping ||
			slices.ContainsFunc(endings, func(e Ending) bool { return e.Call == c }) {
			continue
		}
		endings = append(endings, Ending{Call: c, Outcome: ch.Outcome, Took: between(c.Since, r.At),
			Replaced: ch.Phase == session.Sent || ch.Phase == session.FallingBack})
	}
	return endings
}

// between allows for two workers' clocks.
func between(from, to wire.Instant) time.Duration {
	return time.Duration(max(to-from, 0)) * time.Microsecond
}
