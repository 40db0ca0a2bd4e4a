package inspect

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Summary is a session in a listing. Status, User, Message and Waiting are those of its latest turn.
type Summary struct {
	Place
	// Seq is that of its last record. As a query's Before, it gives the sessions that follow this one.
	Seq     uint64       `json:"seq"`
	Active  time.Time    `json:"active"`
	Turns   int          `json:"turns"`
	Status  event.Status `json:"status"`
	User    string       `json:"user,omitempty"`
	Message string       `json:"message,omitempty"`
	Skill   string       `json:"skill,omitempty"`
	Waiting []Wait       `json:"waiting,omitempty"`
}

// Unreadable is the status of a session whose journal cannot be read. Its Message says why.
const Unreadable event.Status = "unreadable"

// Query selects a page of sessions.
type Query struct {
	App string
	// User keeps the sessions that hold a request of this user. That reads the app's whole journal.
	User string
	// Before is the Next of the page before, or 0 for the first.
	Before uint64
	// Limit is 20 by default.
	Limit int
}

// Page holds sessions, the most recently active first. Next is 0 if no more can follow.
type Page struct {
	Sessions []Summary `json:"sessions"`
	Next     uint64    `json:"next,omitempty"`
}

// sighting is a session's last record within a stretch of the journal.
type sighting struct {
	session wire.Session
	seq     uint64
	at      time.Time
}

// Sessions reads the journal from its end, in growing stretches, until the page is full.
func (in Inspector) Sessions(ctx context.Context, q Query) (Page, error) {
	page, limit := Page{Sessions: []Summary{}}, cmp.Or(max(q.Limit, 0), 20)
	match, err := sessionsOf(q.App)
	if err != nil {
		return page, err
	}
	info, err := in.Bus.Journal.Info(ctx, "")
	if bus.Missing(err) {
		return page, nil
	} else if err != nil {
		return page, err
	}
	seen := map[wire.Session]bool{}
	wanted := func(s wire.Session) bool { return !seen[s] }
	if q.User != "" {
		owned, err := in.owned(ctx, match, q.User)
		if err != nil || len(owned) == 0 {
			return page, err
		}
		wanted = func(s wire.Session) bool { return owned[s] && !seen[s] }
	}
	end := min(info.State.LastSeq, q.Before-1) // 0 wraps around
	for stretch := uint64(512); end > 0 && end >= info.State.FirstSeq; stretch = min(4*stretch, 1<<18) {
		start := end - min(end, stretch)
		found, err := in.sightings(ctx, match, start, end, wanted)
		for err == nil && len(found) > 0 {
			n := min(len(found), limit-len(page.Sessions))
			for _, each := range found[:n] {
				seen[each.session] = true
			}
			var rows []Summary
			rows, err = gather(ctx, found[:n], func(ctx context.Context, each sighting) ([]Summary, error) {
				return in.summarize(ctx, each, q.Before)
			})
			if page.Sessions, found = append(page.Sessions, rows...), found[n:]; len(page.Sessions) == limit {
				if len(found) > 0 || start >= info.State.FirstSeq {
					page.Next = page.Sessions[limit-1].Seq
				}
				return page, err
			}
		}
		if err != nil {
			return page, err
		}
		end = start
	}
	return page, nil
}

// sightings lists the sessions with a record after start and up to end, latest first.
func (in Inspector) sightings(ctx context.Context, match wire.Session, start, end uint64, wanted func(wire.Session) bool) ([]sighting, error) {
	latest := map[wire.Session]sighting{}
	for m, err := range in.Bus.Journal.Scan(ctx, bus.Range{Subject: filter(bus.Journal, match), After: start, NoData: true}) {
		if err != nil {
			return nil, err
		}
		if m.Sequence > end {
			break
		}
		if _, s, ok := bus.Split(m.Subject); ok && wanted(s) {
			latest[s] = sighting{s, m.Sequence, m.Time.UTC()}
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b sighting) int { return cmp.Compare(b.seq, a.seq) }), nil
}

// summarize returns nothing for a session that is erased, or that belongs on an earlier page.
func (in Inspector) summarize(ctx context.Context, seen sighting, before uint64) ([]Summary, error) {
	if before > 0 {
		if last, err := in.Bus.Journal.Last(ctx, bus.Journal.Of(seen.session)); err == nil && last.Sequence >= before {
			return nil, nil
		}
	}
	f, err := in.tail(ctx, seen.session, 1)
	if unreadable(err) {
		return []Summary{{Place: placeOf(seen.session), Seq: seen.seq, Active: seen.at, Status: Unreadable, Message: err.Error()}}, nil
	}
	if err != nil || !f.exists() || len(f.turns) == 0 {
		return nil, err
	}
	t := f.turns[len(f.turns)-1]
	if f.state.Turn != nil {
		t = f.byRequest[f.state.Turn.ID]
	}
	return []Summary{{Place: placeOf(seen.session), Seq: seen.seq, Active: f.state.At.Time(), Turns: f.state.Turns,
		Status: t.Status, User: t.User, Message: wire.Prefix(t.Message, 500), Skill: t.Skill, Waiting: t.Waiting}}, nil
}

// UserSessions names every session that holds a request of the user, read or not. It reads the app's whole journal.
func (in Inspector) UserSessions(ctx context.Context, app, user string) ([]wire.Session, error) {
	match, err := sessionsOf(app)
	if err != nil {
		return nil, err
	}
	owned, err := in.owned(ctx, match, user)
	return slices.SortedFunc(maps.Keys(owned), func(a, b wire.Session) int { return cmp.Compare(a.String(), b.String()) }), err
}

func (in Inspector) owned(ctx context.Context, match wire.Session, user string) (map[wire.Session]bool, error) {
	owned := map[wire.Session]bool{}
	// The lanes come first, so that a request which moves to the journal meanwhile is seen in one of them.
	for _, l := range in.lanes() {
		for m, err := range l.stream.Scan(ctx, bus.Range{Subject: l.topic.Of(match)}) {
			if err != nil {
				return nil, err
			}
			r, _ := event.ParseRequest(m.Data) // an unusable one has no user
			if _, s, _ := bus.Split(m.Subject); r.User != nil && r.User.ID == user && s.Check() == nil {
				owned[s] = true
			}
		}
	}
	id := wire.JSON(user)
	for m, err := range in.Bus.Journal.Scan(ctx, bus.Range{Subject: filter(bus.Journal, match)}) {
		if err != nil {
			return nil, err
		}
		_, s, _ := bus.Split(m.Subject)
		if owned[s] || !bytes.Contains(m.Data, id) && !bytes.Contains(m.Data, []byte(`"object":`)) {
			continue
		}
		e, err := in.decode(ctx, s, m, nil)
		if err != nil {
			return nil, err
		}
		for _, f := range e.Facts {
			if f.Queued != nil && f.Queued.User != nil && f.Queued.User.ID == user {
				owned[s] = true
			}
		}
	}
	return owned, nil
}
