package main

import (
	"context"
	"fmt"
	"slices"
)

// soak runs a mixed load at a fixed rate, and reports each tenth of the time.
func (b *bench) soak(ctx context.Context) {
	title := fmt.Sprintf("Soak: %v at %d turns/s, %s", b.Soak, b.Rate, syncName(b.Sync))
	l := layout{sync: b.Sync, skills: []string{"skills/effect", "skills/guarded", "skills/stall"}}
	b.onSkillbus(ctx, title, "mixed load", l, func(ctx context.Context, s *skillbus) error {
		mix := slices.Concat(
			share(8, alone(s.standard)),
			share(3, alone(s.streamedStandard)),
			share(4, s.standard), // in the caller's own session
			share(2, alone(s.echoes("effect", 1))),
			share(1, alone(s.approvals(1))),
			share(1, alone(s.cancelled)),
			share(1, alone(s.erased)),
		)
		s.measure(ctx, "Tenth", load{
			work: func(ctx context.Context, t *turn) error { return mix[t.n%len(mix)](ctx, t) },
			// A fifth of 150 makes sessions of 30 turns. With a prime number of callers, each meets the whole mix.
			callers: 251, sessionTurns: 150, rate: float64(b.Rate), duration: b.Soak / 10, windows: 10,
		})
		return nil
	})
}

func share(twentieths int, w work) []work { return slices.Repeat([]work{w}, twentieths) }

// alone gives a turn a session of its own.
func alone(w work) work {
	return func(ctx context.Context, t *turn) error {
		t.session = fmt.Sprint("alone", t.n)
		return w(ctx, t)
	}
}
