package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/authoring/evaluate"
	"github.com/skillbus/skillbus/internal/launch"
)

type skillsExplain struct {
	Message string `arg:"" help:"What a user might write."`
	agentSkills
	Top int `default:"12" help:"How many skills to show."`
	format
}

func (c *skillsExplain) Run(ctx context.Context, console *launch.Console, root *root) error {
	agent, err := c.open(ctx, console, root)
	if err != nil {
		return err
	}
	defer agent.Close()
	e, err := agent.Explain(ctx, c.Message, c.Top)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(console.Out, e)
	}
	fmt.Fprintf(console.Out, "The model is offered %d of %s.\n\n", len(e.Offered), count(e.Skills, "skill"))
	return table[evaluate.Ranked]{
		header: "SKILL\tOFFERED\tSCORE\tWHY",
		empty:  "No skill shares a word with the message.",
		row: func(r evaluate.Ranked) []any {
			return []any{r.Name, r.Offered, fmt.Sprintf("%.2f", r.Score), reasons(r)}
		},
	}.print(console, c.format, e.Ranking)
}

func reasons(r evaluate.Ranked) string {
	var parts []string
	if r.Similarity != 0 {
		parts = append(parts, fmt.Sprintf("meaning %.2f", r.Similarity))
	}
	if r.Priority != 0 {
		parts = append(parts, fmt.Sprintf("priority %g", r.Priority))
	}
	for _, term := range r.Terms[:min(len(r.Terms), 3)] {
		parts = append(parts, fmt.Sprintf("%s %.2f (%s)", term.Term, term.Score, strings.Join(term.Fields, ", ")))
	}
	return strings.Join(parts, "; ")
}

type skillsOverlap struct {
	skillSource
	Threshold float32 `default:"0.4" help:"The least score to list, from 0 to 1."`
	Strict    bool    `help:"Exit with 1 if there is a pair in which neither not_for names the other skill."`
	format
}

func (c *skillsOverlap) Run(ctx context.Context, console *launch.Console, root *root) error {
	offered, err := c.offered(ctx, console, root)
	if err != nil {
		return err
	}
	pairs := evaluate.Overlaps(ctx, offered, c.Threshold)
	return exitStatus(table[evaluate.Overlap]{
		header: "SKILL\tSKILL\tSCORE\tTOLD APART\tSHARED WORDS",
		empty:  fmt.Sprintf("No overlap among %s.", count(len(offered), "skill")),
		row: func(o evaluate.Overlap) []any {
			return []any{o.Skills[0], o.Skills[1], fmt.Sprintf("%.2f", o.Score), o.ToldApart, strings.Join(o.Words, " ")}
		},
	}.print(console, c.format, pairs), c.Strict && slices.ContainsFunc(pairs, func(o evaluate.Overlap) bool { return !o.ToldApart }))
}
