package selection

import (
	"cmp"
	"context"
	"slices"
)

// Case is a message and the skills that it needs: one line of an evaluation file.
type Case struct {
	Message string   `json:"message"`
	Skills  []string `json:"skills"`
}

// Miss is a case that was not offered every skill that it needs.
type Miss struct {
	Case
	Offered []string `json:"offered"`
}

// Report is the outcome of [Index.Recall].
type Report struct {
	// Cases counts those that need a skill.
	Cases int `json:"cases"`
	// Recall is the share of them that were offered all they need.
	Recall float64 `json:"recall"`
	Misses []Miss  `json:"misses,omitempty"`
}

// Recall runs Select on each case, with offered as its Max. With embeddings it waits for them and
// fails if they do, so that the figure is never a blend of two methods.
func (x *Index) Recall(ctx context.Context, cases []Case, offered int) (Report, error) {
	if err := x.vectors.Wait(ctx, x); err != nil {
		return Report{}, err
	}
	var report Report
	for _, c := range cases {
		if len(c.Skills) == 0 {
			continue
		}
		if err := cmp.Or(ctx.Err(), x.vectors.remember(ctx, c.Message)); err != nil {
			return Report{}, err
		}
		report.Cases++
		names, _ := x.Select(ctx, Query{Message: c.Message, Max: offered})
		if slices.ContainsFunc(c.Skills, func(name string) bool { return !slices.Contains(names, name) }) {
			report.Misses = append(report.Misses, Miss{c, names})
		}
	}
	report.Recall = float64(report.Cases-len(report.Misses)) / float64(max(report.Cases, 1))
	return report, nil
}
