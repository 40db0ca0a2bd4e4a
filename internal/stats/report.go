package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Query chooses what to report.
type Query struct {
	// Skill is empty for all.
	Skill string
	// Since is rounded down to a time bucket. The zero time means all that is kept.
	Since time.Time
	// Series asks for the figures of each time bucket as well.
	Series bool
}

// Figures are counts, and what follows from them. Rates run from 0 to 1.
type Figures struct {
	Counts
	ErrorRate     float64 `json:"error_rate"`
	FallbackRate  float64 `json:"fallback_rate"`
	Latency       Latency `json:"latency"`
	TokensPerTurn float64 `json:"tokens_per_turn"`
	// Score is the mean of the feedback, if there is any.
	Score *float64 `json:"score,omitempty"`
}

// Version is the report on one skill version.
type Version struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Stage   skill.Stage `json:"stage"`
	Traffic float64     `json:"traffic"`
	Figures
	// Unverified lists the upgraded skills, as name@version, that this one has not yet passed with.
	Unverified []string `json:"unverified,omitempty"`
	// Series runs from old to new, and leaves out buckets in which nothing happened.
	Series []Point `json:"series,omitempty"`
}

// Point is the [Period] that begins At.
type Point struct {
	At time.Time `json:"at"`
	Figures
}

// Report covers the versions in the view, by name and highest first.
func Report(ctx context.Context, b *bus.Bus, view *catalog.View, q Query) ([]Version, error) {
	skills := view.Skills
	if q.Skill != "" {
		s, err := view.Find(q.Skill)
		if err != nil {
			return nil, err
		}
		skills = []*catalog.Skill{s}
	}
	buckets, err := q.sum(ctx, b)
	if err != nil {
		return nil, err
	}
	report := []Version{}
	for _, s := range skills {
		for _, v := range s.Versions {
			row := Version{Name: v.Name, Version: v.Version, Stage: v.Stage, Traffic: v.Traffic, Unverified: view.Unverified(v)}
			var total Counts
			own := buckets[catalog.Ref(v.Name, v.Version)]
			for _, start := range slices.Sorted(maps.Keys(own)) {
				if total.Add(own[start]); q.Series {
					row.Series = append(row.Series, Point{start.Time(), own[start].figures()})
				}
			}
			row.Figures = total.figures()
			report = append(report, row)
		}
	}
	return report, nil
}

// sum adds the rows up by version and, for a series, by time bucket.
func (q Query) sum(ctx context.Context, b *bus.Bus) (map[string]map[wire.Instant]*Counts, error) {
	sums := map[string]map[wire.Instant]*Counts{}
	for m, err := range Stream(b).Scan(ctx, bus.Range{Subject: topic.Subject(cmp.Or(q.Skill, "*"), "*")}) {
		if err != nil {
			return nil, err
		}
		var row Row
		if wire.Unmarshal(m.Data, &row) != nil || !row.Start.Add(Period).Time().After(q.Since) {
			continue
		}
		if !q.Series {
			row.Start = 0
		}
		for version, counts := range row.Versions {
			ref := catalog.Ref(row.Skill, version)
			if sums[ref] == nil {
				sums[ref] = map[wire.Instant]*Counts{}
			}
			if sum := sums[ref][row.Start]; sum != nil {
				sum.Add(counts)
			} else {
				sums[ref][row.Start] = counts
			}
		}
	}
	return sums, nil
}

func (c *Counts) figures() Figures {
	f := Figures{Counts: *c, Latency: c.Latencies.Percentiles(),
		ErrorRate:    Ratio(c.Errors.Sum(func(skill.Code) bool { return true }), c.Calls),
		FallbackRate: Ratio(c.Fallbacks, c.Calls), TokensPerTurn: Ratio(c.Tokens, c.Turns)}
	f.Latencies, f.Repeats, f.Points = nil, nil, 0
	if c.Ratings > 0 {
		f.Score = new(Ratio(c.Points, c.Ratings))
	}
	return f
}
