package cli

import (
	"context"
	"fmt"

	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

type skillsCommand struct {
	List skillsList `cmd:"" default:"withargs" help:"List each version with its stage, traffic and workers."`
	authorCommands
	releaseCommands
}

type skillsList struct {
	Load bool `help:"Add queued and running calls, and open breakers."`
	format
}

func (c *skillsList) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	skills, err := r.Skills(ctx, c.Load)
	if err != nil {
		return err
	}
	last := "DESCRIPTION"
	if c.Load {
		last = "QUEUED\tRUNNING\tOPEN BREAKERS"
	}
	return table[inspect.Skill]{
		header: "NAME\tVERSION\tSTAGE\tTRAFFIC\tWORKERS\t" + last,
		empty:  "No skill is registered. Start a skill-worker, or `skillbus dev`.",
		row: func(s inspect.Skill) []any {
			cells := []any{s.Name, s.Version, s.Stage, fmt.Sprintf("%.4g%%", s.Traffic), s.Workers}
			if s.Load != nil {
				return append(cells, s.Load.Queued, s.Load.Running, s.Load.OpenBreakers)
			}
			return append(cells, brief(s.Description, 60))
		},
	}.print(console, c.format, skills)
}
