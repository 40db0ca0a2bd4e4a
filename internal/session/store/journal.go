// Package store keeps sessions: the journal, which is the truth, and the snapshots and cache
// that spare a worker from replaying it.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// ErrNewerFormat means that a later version of skillbus wrote to the session. The record stays as it is.
var ErrNewerFormat = errors.New("the session is stored in a newer format; upgrade this program")

// ErrUnreadable means that a record is damaged, or was published by something else.
var ErrUnreadable = errors.New("unreadable")

// Journal reads and writes sessions' records.
type Journal struct{ Bus *bus.Bus }

// Entry is a stored record.
type Entry struct {
	session.Record
	Seq uint64
}

// Append stores r if the record before it is still the session's last. Otherwise it returns [bus.ErrConflict].
func (j Journal) Append(ctx context.Context, s wire.Session, r *session.Record) (uint64, error) {
	data, err := wire.Marshal(r)
	if err == nil && len(data) > j.Bus.MaxBody() {
		data, err = j.spill(ctx, s, *r, data)
	}
	if err != nil {
		return 0, err
	}
	return j.Bus.Journal.Swap(ctx, bus.Journal.Of(s), r.Prev, data)
}

// spill stores a large record as an object, and returns a stub with as much of its event as fits.
func (j Journal) spill(ctx context.Context, s wire.Session, stub session.Record, whole []byte) (data []byte, err error) {
	if stub.Object, err = j.Bus.PutObject(ctx, s, whole); err != nil {
		return nil, err
	}
	for _, shed := range []func(){
		func() { stub.Facts = nil },
		func() {
			if len(stub.Data) > 0 {
				stub.DataObject, err = j.Bus.PutObject(ctx, s, stub.Data)
				stub.Data = nil
			}
		},
		func() { stub.User, stub.Injected, stub.Calls = nil, nil, nil },
		func() {
			if stub.Text = wire.Prefix(stub.Text, j.Bus.MaxBody()/16); stub.Error != nil {
				stub.Error = &event.Error{Code: stub.Error.Code, Message: wire.Prefix(stub.Error.Message, j.Bus.MaxBody()/16)}
			}
		},
		func() { stub.Arguments, stub.Metadata = nil, nil },
	} {
		if shed(); err != nil {
			return nil, err
		}
		if data = wire.JSON(stub); len(data) <= j.Bus.MaxBody() {
			break
		}
	}
	return data, nil
}

// Decode reads a message of the journal, fetching the rest of a record that was too large for one.
func (j Journal) Decode(ctx context.Context, s wire.Session, seq uint64, data []byte) (*Entry, error) {
	e := &Entry{Seq: seq}
	err := wire.Unmarshal(data, &e.Record)
	if e.Format > session.Format || err != nil && gjson.GetBytes(data, "format").Int() > session.Format {
		return nil, ErrNewerFormat
	}
	if err == nil && e.Format == 0 {
		err = errors.New("skillbus did not write it")
	}
	if err != nil {
		return nil, fmt.Errorf("record %d of session %s is %w: %w", seq, s, ErrUnreadable, err)
	}
	if e.Object == "" {
		return e, nil
	}
	if data, err = j.Bus.GetObject(ctx, s, e.Object); err != nil {
		return nil, err
	}
	return j.Decode(ctx, s, seq, data)
}

// Entries yields the session's records after a sequence. An error ends it.
func (j Journal) Entries(ctx context.Context, s wire.Session, after uint64) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for m, err := range j.Bus.Journal.Walk(ctx, bus.Journal.Of(s), after) {
			var e *Entry
			if err == nil {
				e, err = j.Decode(ctx, s, m.Sequence, m.Data)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// After returns the session's first record after a sequence, or [bus.ErrNotFound].
func (j Journal) After(ctx context.Context, s wire.Session, seq uint64) (*Entry, error) {
	for e, err := range j.Entries(ctx, s, seq) {
		return e, err
	}
	return nil, bus.ErrNotFound
}

// Last returns the session's latest record, or [bus.ErrNotFound].
func (j Journal) Last(ctx context.Context, s wire.Session) (*Entry, error) {
	m, err := j.Bus.Journal.Last(ctx, bus.Journal.Of(s))
	if err != nil {
		return nil, err
	}
	return j.Decode(ctx, s, m.Sequence, m.Data)
}

// Load returns the session's present state, which is the zero State if it has no records.
// better may offer an earlier state to replay from, given the last record.
func (j Journal) Load(ctx context.Context, s wire.Session, better func(last *Entry) *session.State) (*session.State, error) {
	return Load(ctx, j, s, better)
}
