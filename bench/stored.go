package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/wire"
)

// storedSessions times reads and turns on a large journal. With sync, filling it would take too long.
func (b *bench) storedSessions(ctx context.Context) {
	for _, stored := range []int{b.Sessions / 10, b.Sessions} {
		name := count(stored, "session")
		b.onSkillbus(ctx, "Many sessions stored, no sync", name, layout{}, func(ctx context.Context, s *skillbus) error {
			if err := s.fill(ctx, stored); err != nil {
				return err
			}
			spread := func(i int) string { return copyName(i * stored / samples) }
			s.sample(ctx, name+": sessions list", func(ctx context.Context, _ int) error {
				var page []inspect.Summary
				if err := s.cli(ctx, &page, "sessions", "list"); err != nil {
					return err
				}
				return wantNewest(page, stored)
			})
			console := s.startGateway(ctx) + gateway.AdminPath
			s.sample(ctx, name+": the console's list", func(ctx context.Context, _ int) error {
				var page inspect.Page
				body, err := fetch(ctx, http.MethodGet, console+"sessions", nil)
				return cmp.Or(err, wire.Unmarshal(body, &page), wantNewest(page.Sessions, stored))
			})
			s.sample(ctx, name+": sessions show", func(ctx context.Context, i int) error {
				var story inspect.Story
				if err := s.cli(ctx, &story, "sessions", "show", app, spread(i)); err != nil || len(story.Turns) == 1 {
					return err
				}
				return fmt.Errorf("the session has %d turns, not one", len(story.Turns))
			})
			s.sample(ctx, name+": a turn in a new session", func(ctx context.Context, _ int) error { return s.standard(ctx, newTurn()) })
			s.sample(ctx, name+": a turn in a stored session", func(ctx context.Context, i int) error {
				t := newTurn()
				t.session = spread(i)
				return s.standard(ctx, t)
			})
			return nil
		})
	}
}

func copyName(i int) string { return "copy" + strconv.Itoa(i) }

func wantNewest(page []inspect.Summary, stored int) error {
	if newest := copyName(stored - 1); len(page) == 0 || page[0].Session != newest {
		return fmt.Errorf("the list of %d does not begin with %s", len(page), newest)
	}
	return nil
}

// fill stores copies of a real session of one turn. Only the link from each record to the one before differs.
func (s *skillbus) fill(ctx context.Context, sessions int) error {
	original := newTurn()
	if err := s.standard(ctx, original); err != nil {
		return err
	}
	type record struct{ data, link []byte }
	var records []record
	var last uint64
	link := func() []byte { return fmt.Appendf(nil, `"prev":%d,`, last) }
	for m, err := range s.bus.Journal.Walk(ctx, bus.Journal.Of(wire.Session{App: app, ID: original.session}), 0) {
		if err != nil {
			return err
		}
		records, last = append(records, record{m.Data, link()}), m.Sequence
	}
	for i := range sessions {
		subject := bus.Journal.Subject(app, copyName(i))
		for _, r := range records {
			data := bytes.Replace(r.data, r.link, link(), 1)
			// Waiting for one write in a thousand paces the rest, and shows that none was dropped.
			if last++; last%1000 != 0 {
				if err := s.bus.Conn.Publish(subject, data); err != nil {
					return err
				}
			} else if ack, err := s.bus.JS.Publish(ctx, subject, data); err != nil {
				return err
			} else if ack.Sequence != last {
				return fmt.Errorf("record %d was stored as %d", last, ack.Sequence)
			}
		}
	}
	return eventually(ctx, func(ctx context.Context) error {
		info, err := s.bus.Journal.Info(ctx, "")
		if err == nil && info.State.LastSeq != last {
			return fmt.Errorf("the journal ends at %d, not %d", info.State.LastSeq, last)
		}
		return err
	})
}
