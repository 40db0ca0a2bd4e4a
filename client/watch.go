package client

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
)

// Entry is a stored event.
type Entry struct {
	event.Event
	// Seq is the event's place in the journal. Pass it to Watch to go on after this event.
	Seq uint64    `json:"seq"`
	At  time.Time `json:"at"`
}

// Watch yields the session's events after a sequence (0 for all): those that are stored, then new
// ones, with no gap and no repeat. It outlasts a loss of NATS, and ends with an error when ctx does.
func (s Session) Watch(ctx context.Context, after uint64, with ...Option) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		w := watcher{Session: s, options: gather(with), last: after, yield: yield}
		if err := w.run(ctx); !errors.Is(err, errEnough) {
			yield(Entry{}, err)
		}
	}
}

var errEnough = errors.New("the caller has left the loop")

type watcher struct {
	Session
	*options
	last  uint64
	yield func(Entry, error) bool
}

func (w *watcher) run(ctx context.Context) error {
	f, err := w.follow(everyRequest, w.options)
	if err != nil {
		return err
	}
	defer f.close()
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	if w.onLive != nil {
		w.onLive()
	}
	for {
		messages, missed, err := f.next(ctx)
		if err != nil {
			return err
		}
		for _, m := range messages {
			if err == nil && !f.passDelta(m) {
				err = w.live(ctx, m)
			}
		}
		if err == nil && missed {
			err = w.catchUp(ctx)
		}
		if err != nil && !away(err) {
			return err
		}
	}
}

// away reports whether a read failed because NATS is away or has no leader. A later look makes up for it.
func away(err error) bool {
	api, refused := errors.AsType[*jetstream.APIError](err)
	return refused && api.Code == 503 || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrReconnectBufExceeded)
}

func (w *watcher) live(ctx context.Context, m *nats.Msg) error {
	// A message that was never stored has neither header.
	seq, _ := strconv.ParseUint(m.Header.Get(jetstream.SequenceHeader), 10, 64)
	previous, _ := strconv.ParseUint(m.Header.Get("Nats-Last-Sequence"), 10, 64)
	switch {
	case seq <= w.last:
		return nil
	case previous > w.last:
		return w.catchUp(ctx)
	}
	return w.pass(ctx, seq, m.Data)
}

func (w *watcher) catchUp(ctx context.Context) error {
	for m, err := range w.client.bus.Journal.Walk(ctx, bus.Journal.Of(w.name), w.last) {
		if bus.Missing(err) {
			return nil
		}
		if err == nil {
			err = w.pass(ctx, m.Sequence, m.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) pass(ctx context.Context, seq uint64, record []byte) error {
	if typeOf(record).Public() {
		e, err := w.entry(ctx, seq, record, w.options)
		if err != nil {
			return err
		}
		if !w.yield(e, nil) {
			return errEnough
		}
	}
	w.last = seq
	return nil
}

func (s Session) entry(ctx context.Context, seq uint64, record []byte, o *options) (Entry, error) {
	e, err := s.decode(ctx, record, o)
	return Entry{Event: e, Seq: seq, At: time.UnixMicro(gjson.GetBytes(record, "at").Int()).UTC()}, err
}

// Entry returns the session's event at a sequence, or [ErrNoEntry].
func (s Session) Entry(ctx context.Context, seq uint64, with ...Option) (Entry, error) {
	if err := s.check(); err != nil {
		return Entry{}, err
	}
	m, err := s.client.bus.Journal.Next(ctx, bus.Journal.Of(s.name), max(seq, 1)-1)
	if bus.Missing(err) || err == nil && (m.Sequence != seq || !typeOf(m.Data).Public()) {
		err = ErrNoEntry
	}
	if err != nil {
		return Entry{}, err
	}
	return s.entry(ctx, seq, m.Data, gather(with))
}

// Position returns the sequence of the session's last record, from which Watch yields only what is new.
func (s Session) Position(ctx context.Context) (uint64, error) {
	if err := s.check(); err != nil {
		return 0, err
	}
	m, err := s.client.bus.Journal.Last(ctx, bus.Journal.Of(s.name))
	if bus.Missing(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return m.Sequence, nil
}

// Reply returns a request's stored reply without waiting, or [ErrNoReply].
// It reads the session from its end, so a recent request is quick to find.
func (s Session) Reply(ctx context.Context, id string, with ...Option) (event.Event, error) {
	if err := s.check(); err != nil {
		return event.Event{}, err
	}
	for m, err := range s.client.bus.RecordsBack(ctx, s.name) {
		if err != nil {
			return event.Event{}, err
		}
		if gjson.GetBytes(m.Data, "request").Str != id {
			continue
		}
		switch typeOf(m.Data) {
		case event.Reply:
			return s.decode(ctx, m.Data, gather(with))
		case event.Accepted:
			return event.Event{}, ErrNoReply
		}
	}
	return event.Event{}, ErrNoReply
}
