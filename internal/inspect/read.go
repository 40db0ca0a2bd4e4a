package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

func (in Inspector) decode(ctx context.Context, s wire.Session, m *bus.Stored, err error) (*store.Entry, error) {
	if err != nil {
		return nil, err
	}
	return store.Journal{Bus: in.Bus}.Decode(ctx, s, m.Sequence, m.Data)
}

// whole folds all of a session.
func (in Inspector) whole(ctx context.Context, s wire.Session) (*fold, error) {
	f := newFold(in.Catalog.View())
	for m, err := range in.Bus.Journal.Scan(ctx, bus.Range{Subject: bus.Journal.Of(s)}) {
		e, err := in.decode(ctx, s, m, err)
		if err != nil {
			return nil, err
		}
		f.add(e)
	}
	f.noteWaits()
	return f, nil
}

// tail folds a session from the checkpoint that precedes a number of last replies. With 0 it holds
// little more than what is under way.
func (in Inspector) tail(ctx context.Context, s wire.Session, replies int) (*fold, error) {
	var entries []*store.Entry
	for m, err := range in.Bus.RecordsBack(ctx, s) {
		e, err := in.decode(ctx, s, m, err)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
		if e.Type == event.Reply {
			replies--
		}
		if replies <= 0 && checkpointOf(e) != nil {
			break
		}
	}
	f := newFold(in.Catalog.View())
	for _, e := range slices.Backward(entries) {
		f.add(e)
	}
	f.noteWaits()
	return f, nil
}

// unreadable reports an error that is one session's own, and so must not fail a list of many.
func unreadable(err error) bool {
	return errors.Is(err, store.ErrUnreadable) || errors.Is(err, store.ErrNewerFormat)
}

func checkpointOf(e *store.Entry) *session.Checkpoint {
	if len(e.Facts) == 0 {
		return nil
	}
	return e.Facts[0].Checkpoint
}

func isTombstone(e *store.Entry) bool {
	c := checkpointOf(e)
	return c != nil && c.State.Tombstone != nil && c.State.Records == 0
}

// lane is a stream of requests.
type lane struct {
	id     session.Lane
	stream *bus.Stream
	topic  bus.Topic
}

func (in Inspector) lanes() []lane {
	return []lane{{session.ChatLane, in.Bus.Inbox, bus.Chat}, {session.BatchLane, in.Bus.Batches, bus.Batch}}
}

// MaxUnread is how many unread requests a story holds, of chat and of batch each.
const MaxUnread = 100

func (in Inspector) unread(ctx context.Context, s wire.Session, state *session.State) ([]*Turn, error) {
	unread := []*Turn{}
	for _, l := range in.lanes() {
		if _, err := l.stream.Open(ctx); bus.Missing(err) {
			continue
		}
		floor, err := l.stream.Floor(ctx, bus.AgentConsumer)
		if err != nil {
			return nil, err
		}
		limit := len(unread) + MaxUnread
		for m, err := range l.stream.Walk(ctx, l.topic.Of(s), max(floor, state.LastAdmitted(l.id, wire.At(l.stream.Created())))) {
			if err != nil {
				return nil, err
			}
			r, _ := event.ParseRequest(m.Data) // an unusable one is unread all the same
			unread = append(unread, &Turn{Request: r.ID, Status: Unread, Agent: r.Agent, User: r.User.Key(), Message: r.Message,
				Skill: r.Skill, Batch: l.id == session.BatchLane, Accepted: m.Time, stored: session.Cursor{Lane: l.id, Seq: m.Sequence, At: wire.At(m.Time)},
				Waiting: []Wait{{On: OnAgent, Since: m.Time, Workers: new(len(in.Catalog.View().Agents))}}})
			if len(unread) == limit {
				break
			}
		}
	}
	return unread, nil
}
