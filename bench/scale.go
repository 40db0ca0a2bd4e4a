package main

import (
	"context"
	"time"
)

// What skills/nap says.
const (
	napLength      = 100 * time.Millisecond
	napConcurrency = 4
)

// scale adds workers to a skill that is bound by its concurrency.
func (b *bench) scale(ctx context.Context) {
	table := "A skill that takes 100 ms, 4 calls at once on each worker, " + syncName(b.Sync)
	for _, workers := range []int{1, 2, 4, 8} {
		l := layout{sync: b.Sync, skillWorkers: workers, skills: []string{"skills/nap"}}
		b.onSkillbus(ctx, table, count(workers, "skill worker"), l, func(ctx context.Context, s *skillbus) error {
			slots := workers * napConcurrency
			if rate := s.measure(ctx, s.name, load{work: s.echoes("nap", 1), callers: 4 * slots}); rate > 0 {
				s.report.add(table, s.name, figure{Column: "% of the limit", Value: 100 * rate * napLength.Seconds() / float64(slots)})
			}
			return nil
		})
	}
}
