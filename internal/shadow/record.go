// Package shadow tries out skills and versions on real traffic without a user noticing. Its work
// starts only once the live side is in the journal, has slots of its own, and may be dropped.
package shadow

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	topic bus.Topic = "shadow" // <app>.<session>.<skill>.<version>

	// Life is how long a record is kept.
	Life = 7 * 24 * time.Hour
	// MaxRecords is how many are kept.
	MaxRecords = 50_000
	// maxText and maxCalls bound a record.
	maxText  = 500
	maxCalls = 8
)

// Stream holds the records.
func Stream(b *bus.Bus) *bus.Stream {
	return b.Declare("SHADOW", jetstream.StreamConfig{Subjects: []string{topic.Subject(">")}, MaxAge: Life, MaxMsgs: MaxRecords})
}

// Record is one side request, or one copy of a live call. All in it is masked, and long values are cut short.
type Record struct {
	At      time.Time    `json:"at"`
	Session wire.Session `json:"session"`
	Request string       `json:"request"`
	Version string       `json:"version"`
	// Side is nil for a copy of a live call.
	Side  *Side  `json:"side,omitempty"`
	Calls []Call `json:"calls,omitempty"`
}

// Side is what came of a side request.
type Side struct {
	// Message is kept only if the model chose the shadow, or Missed it.
	Message string `json:"message,omitempty"`
	// Displaced lists the skills that the live turn called and the side request did not, where it chose the shadow.
	Displaced []string `json:"displaced,omitempty"`
	// Missed is set if the live turn called the skill and the side request did not.
	Missed bool `json:"missed,omitempty"`
	// Unoffered is set on a miss for which the model was not asked, since the shadow would not have been offered.
	Unoffered bool `json:"unoffered,omitempty"`
	// Rival is set if the skill has a live version. The calls are then only checked: it is live calls that are copied.
	Rival  bool `json:"rival,omitempty"`
	Tokens int  `json:"tokens,omitempty"`
	// Failure is why the model gave no answer.
	Failure string `json:"failure,omitempty"`
}

// Call is one call to a shadow.
type Call struct {
	// ID is that of the live call.
	ID        string          `json:"id,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Executed is false if the arguments were only checked.
	Executed bool    `json:"executed,omitempty"`
	Shadow   Result  `json:"shadow"`
	Live     *Result `json:"live,omitempty"`
	// Differences are the first few between the two results.
	Differences []Difference `json:"differences,omitempty"`
}

// Result is how a call ended on one version.
type Result struct {
	Code    skill.Code    `json:"error_code,omitempty"`
	Message string        `json:"message,omitempty"`
	Took    time.Duration `json:"took_ns,omitempty"`
}

// origin is the journal record that led to a shadow's work.
type origin struct {
	session wire.Session
	seq     uint64
}

type records struct {
	bus    *bus.Bus
	stream *bus.Stream
}

// put stores a record, unless its session has been erased since.
func (s records) put(ctx context.Context, from origin, name string, r Record) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if erased, err := s.erased(ctx, from); erased || err != nil {
		return err
	}
	r.At, r.Session = time.Now().UTC(), from.session
	subject := topic.Subject(from.session.App, from.session.ID, name, bus.VersionToken(r.Version))
	seq, err := s.stream.Publish(ctx, subject, nil, wire.JSON(r))
	if errors.Is(err, bus.ErrFull) {
		if err = s.makeRoom(ctx); err == nil {
			seq, err = s.stream.Publish(ctx, subject, nil, wire.JSON(r))
		}
	}
	if err != nil {
		return err
	}
	// An erasure purges the journal before it purges these records, so one of us sees the other.
	if erased, err := s.erased(ctx, from); erased || err != nil {
		return errors.Join(err, s.stream.Delete(context.WithoutCancel(ctx), subject, seq))
	}
	return nil
}

func (s records) erased(ctx context.Context, from origin) (bool, error) {
	m, err := s.bus.Journal.Next(ctx, bus.Journal.Of(from.session), from.seq-1)
	if errors.Is(err, bus.ErrNotFound) {
		return true, nil
	}
	return err == nil && m.Sequence != from.seq, err
}

// makeRoom drops the oldest tenth of a stream that is at its limit.
func (s records) makeRoom(ctx context.Context) error {
	info, err := s.stream.Info(ctx, "")
	if err != nil || int64(info.State.Msgs) < info.Config.MaxMsgs {
		return err
	}
	return s.stream.Purge(ctx, "", info.State.FirstSeq+(info.State.LastSeq-info.State.FirstSeq)/10)
}

// Erase removes a session's records. Call it after the session's journal has been purged.
func (w *Worker) Erase(ctx context.Context, id wire.Session) error {
	err := w.records.stream.Purge(ctx, topic.Subject(id.App, id.ID, ">"), math.MaxInt64)
	if bus.Missing(err) {
		return nil
	}
	return err
}
