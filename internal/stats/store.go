package stats

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	// Period is the width of a time bucket.
	Period = 5 * time.Minute
	// Life is how long counts are kept.
	Life = 25 * time.Hour

	topic bus.Topic = "stats" // <skill>.<row>
)

// Stream holds the rows. Each has one writer, who replaces it as it grows, so a write that is repeated counts nothing twice.
func Stream(b *bus.Bus) *bus.Stream {
	return b.Declare("STATS", jetstream.StreamConfig{Subjects: []string{topic.Subject("*", "*")}, MaxMsgsPerSubject: 1, MaxAge: Life})
}

// Slot is a stretch of time in which a skill's versions shared the traffic in one way.
type Slot struct {
	// Start begins the time bucket.
	Start wire.Instant `json:"start"`
	// Revision is that of the skill's rollout.
	Revision int    `json:"revision,omitempty"`
	Split    string `json:"split,omitempty"`
}

// Row is what one worker counted of one skill in one slot.
type Row struct {
	Skill string `json:"skill"`
	Slot
	Versions map[string]*Counts `json:"versions"`
}

// Of returns a version's counts, adding them to the row if need be.
func (r *Row) Of(version string) *Counts {
	if r.Versions[version] == nil {
		if r.Versions == nil {
			r.Versions = map[string]*Counts{}
		}
		r.Versions[version] = &Counts{}
	}
	return r.Versions[version]
}

// Follower keeps up with the rows of one skill, reading only those that have changed.
type Follower struct {
	stream  *bus.Stream
	subject string
	seen    uint64
	rows    map[string]*Row
}

// Follow starts with no rows.
func Follow(b *bus.Bus, skill string) *Follower {
	return &Follower{stream: Stream(b), subject: topic.Subject(skill, "*"), rows: map[string]*Row{}}
}

// Rows returns the skill's rows as they stand, in no order.
func (f *Follower) Rows(ctx context.Context) ([]*Row, error) {
	for m, err := range f.stream.Walk(ctx, f.subject, f.seen) {
		if err != nil {
			return nil, err
		}
		if row := new(Row); wire.Unmarshal(m.Data, row) == nil {
			f.rows[m.Subject] = row
		}
		f.seen = m.Sequence
	}
	oldest := wire.Now().Add(-Life)
	maps.DeleteFunc(f.rows, func(_ string, r *Row) bool { return r.Start < oldest })
	return slices.Collect(maps.Values(f.rows)), nil
}
