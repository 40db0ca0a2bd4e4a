package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/stats"
)

// period is the flag of commands that report on the past.
type period struct {
	Since time.Duration `placeholder:"DURATION" help:"How far back to look, such as 30m (default: all that is kept)."`
}

func (p period) start() time.Time {
	if p.Since == 0 {
		return time.Time{}
	}
	return time.Now().Add(-p.Since.Abs())
}

type skillsStats struct {
	Name   string `arg:"" optional:"" help:"The skill (default: all)."`
	Series bool   `help:"With --json, add the figures of each five minutes."`
	period
	format
}

func (c *skillsStats) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	report, err := stats.Report(ctx, r.Bus, r.Catalog.View(), stats.Query{Skill: c.Name, Since: c.start(), Series: c.Series})
	if err != nil {
		return err
	}
	return table[stats.Version]{
		header: "NAME\tVERSION\tTRAFFIC\tCALLS\tERRORS\tFALLBACKS\tP50/P95/P99\tTOKENS/TURN\tSCORE\tUNVERIFIED WITH\tERROR CODES",
		empty:  "No skill is registered.",
		row: func(v stats.Version) []any {
			score := ""
			if v.Score != nil {
				score = fmt.Sprintf("%.3g of %d", *v.Score, v.Ratings)
			}
			return []any{v.Name, v.Version, percent(v.Traffic / 100), v.Calls, percent(v.ErrorRate), percent(v.FallbackRate),
				percentiles(v.Latency), int(v.TokensPerTurn), dash(score), dash(strings.Join(v.Unverified, ", ")), tallies(v.Errors)}
		},
	}.print(console, c.format, report)
}

func percentiles(l stats.Latency) string {
	if l.P99 == 0 {
		return "-"
	}
	ms := func(n float64) string { return span(time.Duration(n * float64(time.Millisecond))) }
	return ms(l.P50) + "/" + ms(l.P95) + "/" + ms(l.P99)
}

// tallies spells counts by name, the largest first.
func tallies[K ~string](counts map[K]int64) string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return dash(strings.Join(parts, ", "))
}
