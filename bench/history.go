package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// longSessions times a turn late in a session: on the worker that holds it, on a new worker that
// has Redis, and on one that has only the journal.
func (b *bench) longSessions(ctx context.Context) {
	for _, length := range []int{b.Turns / 20, b.Turns} {
		name := fmt.Sprint("turn ", length)
		b.onSkillbus(ctx, "A turn late in a session, "+syncName(b.Sync), name, layout{sync: b.Sync}, func(ctx context.Context, s *skillbus) error {
			next := func(ctx context.Context, session int) error {
				t := newTurn()
				t.session = fmt.Sprint("long", session)
				return s.standard(ctx, t)
			}
			var sessions errgroup.Group
			for session := range samples {
				sessions.Go(func() (err error) {
					for i := 1; i < length && err == nil; i++ {
						err = next(ctx, session)
					}
					return err
				})
			}
			if err := sessions.Wait(); err != nil {
				return err
			}
			s.sample(ctx, name+", warm", next)
			if err := s.startAgents(ctx, 1); err != nil {
				return err
			}
			s.sample(ctx, name+", cold, with Redis", next)
			s.redis.stop()
			if err := s.startAgents(ctx, 1); err != nil {
				return err
			}
			s.sample(ctx, name+", cold, without Redis", next)
			return nil
		})
	}
}
