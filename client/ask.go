package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Ask stores a request and returns its reply, whose Status says how the turn ended. An error
// means only that no reply was had: the request may still run, and Ask with the same ID is safe.
// Ending ctx does not cancel the turn; [Session.Cancel] does.
func (s Session) Ask(ctx context.Context, r event.Request, with ...Option) (event.Event, error) {
	o := gather(with)
	r.Stream = r.Stream || o.onDelta != nil
	body, err := encode(&r)
	if err != nil {
		return event.Event{}, err
	}
	return s.ask(ctx, r.ID, body, o)
}

// AskRaw is Ask for a body that is sent as it is, unchecked. id must be the one that the body carries.
func (s Session) AskRaw(ctx context.Context, id string, body []byte, with ...Option) (event.Event, error) {
	return s.ask(ctx, id, body, gather(with))
}

// Submit returns the request's ID once the request is stored.
func (s Session) Submit(ctx context.Context, r event.Request, with ...Option) (id string, err error) {
	body, err := encode(&r)
	if err == nil {
		err = s.store(ctx, body, gather(with))
	}
	return r.ID, err
}

// Await returns the reply to a request that was submitted earlier, or to a task by its call's id.
// The reply may be stored already. For an id that the session does not know, it waits until ctx ends.
func (s Session) Await(ctx context.Context, id string, with ...Option) (event.Event, error) {
	o := gather(with)
	return s.await(ctx, id, o, func() error { return s.recall(ctx, id) })
}

// encode gives r an ID if it has none, and refuses what a worker would.
func encode(r *event.Request) ([]byte, error) {
	if r.ID == "" {
		r.ID = nuid.Next()
	}
	body, err := wire.Marshal(r)
	if err != nil {
		return nil, invalid(err)
	}
	stored, err := event.ParseRequest(body)
	if err == nil && stored.ID != r.ID {
		err = errors.New("id is not UTF-8 text")
	}
	return body, invalid(err)
}

func (s Session) store(ctx context.Context, body []byte, o *options) error {
	if err := s.check(); err != nil {
		return err
	}
	var header nats.Header
	if o.traceParent != "" {
		header = nats.Header{"traceparent": {o.traceParent}}
	}
	stream, topic := s.client.bus.Inbox, bus.Chat
	if o.batch {
		stream, topic = s.client.bus.Batches, bus.Batch
	}
	_, err := stream.Offer(ctx, topic.Of(s.name), header, body)
	if err == nil && o.onStored != nil {
		o.onStored()
	}
	return err
}

func (s Session) ask(ctx context.Context, id string, body []byte, o *options) (event.Event, error) {
	return s.await(ctx, id, o, func() error { return s.store(ctx, body, o) })
}

func (s Session) recall(ctx context.Context, id string) error {
	return s.Control(ctx, event.Control{Action: event.Recall, Request: id})
}

// await listens for the request's reply, and only then calls begin.
func (s Session) await(ctx context.Context, id string, o *options, begin func() error) (event.Event, error) {
	if id == "" {
		return event.Event{}, invalid(errors.New("the request's id is missing"))
	}
	f, err := s.follow(id, o)
	if err != nil {
		return event.Event{}, err
	}
	defer f.close()
	if err := begin(); err != nil {
		return event.Event{}, err
	}
	for {
		messages, missed, err := f.next(ctx)
		if err != nil {
			return event.Event{}, err
		}
		for _, m := range messages {
			if f.passDelta(m) {
				continue
			}
			switch t := typeOf(m.Data); {
			case t == event.Reply:
				return s.decode(ctx, m.Data, o)
			case t == wire.Repeated:
				return s.decode(ctx, []byte(gjson.GetBytes(m.Data, "reply").Raw), o)
			case t.Public() && o.onEvent != nil:
				if e, err := s.decode(ctx, m.Data, o); err == nil {
					o.onEvent(e)
				}
			}
		}
		if missed {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			_ = s.recall(brief, id) // the next one is the retry
			cancel()
		}
	}
}

func typeOf(record []byte) event.Type { return event.Type(gjson.GetBytes(record, "type").Str) }

// decode takes the public event out of a record, and fetches what was too large for its message.
func (s Session) decode(ctx context.Context, record []byte, o *options) (e event.Event, err error) {
	if err = wire.Unmarshal(record, &e); err != nil || o.leaveData {
		return e, err
	}
	const mayBeCut = 16 << 10
	if len(e.Text) > mayBeCut {
		if whole := gjson.GetBytes(record, "object").Str; whole != "" {
			if record, err = s.Object(ctx, whole); err != nil {
				return e, err
			}
			return s.decode(ctx, record, o)
		}
	}
	if e.DataObject != "" {
		if e.Data, err = s.Object(ctx, e.DataObject); err == nil {
			e.DataObject = ""
		}
	}
	return e, err
}

// Object returns the data that a reply's DataObject names.
func (s Session) Object(ctx context.Context, name string) ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	data, err := s.client.bus.FetchObject(ctx, s.name, name)
	if err != nil {
		return nil, fmt.Errorf("fetch the large part of a reply: %w", err)
	}
	return data, nil
}
