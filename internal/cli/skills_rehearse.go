package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/authoring/rehearse"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skills"
)

// rehearsal has the skills that `skillbus dev` would serve. Its workers' comings and goings are not logged.
func (r *root) rehearsal(console *launch.Console, paths []string) rehearse.Sources {
	quiet := *r
	if quiet.LogLevel == slog.LevelInfo {
		quiet.LogLevel = slog.LevelWarn
	}
	return rehearse.Sources{Paths: paths, FS: skills.FS, Builtins: skills.Builtins(os.Getenv), Log: quiet.logger(console)}
}

type skillsTest struct {
	Paths     []string `arg:"" optional:"" default:"." sep:"none" help:"Manifests, skills' folders, or folders of them."`
	Effectful bool     `help:"Also run the cases of skills that are not no_op. They really act."`
	Strict    bool     `help:"Exit with 1 for a skipped check too."`
	format
}

func (c *skillsTest) Run(ctx context.Context, console *launch.Console, root *root) error {
	checks, err := rehearse.Test(ctx, root.rehearsal(console, c.Paths), c.Effectful)
	if err != nil {
		return err
	}
	n := map[rehearse.Status]int{}
	for _, check := range checks {
		if n[check.Status]++; check.Status != rehearse.Passed && !c.JSON {
			fmt.Fprintln(console.Out, oneLine(fmt.Sprintf("%s: %s: %s %q: %s", check.Status, check.Skill, check.Kind, check.Name, check.Detail)))
		}
	}
	if c.JSON {
		err = printJSON(console.Out, checks)
	} else {
		_, err = fmt.Fprintf(console.Out, "%d passed, %d failed, %d skipped\n", n[rehearse.Passed], n[rehearse.Failed], n[rehearse.Skipped])
	}
	return exitStatus(err, n[rehearse.Failed] > 0 || c.Strict && n[rehearse.Skipped] > 0)
}

type skillsDrill struct {
	Name    string   `arg:"" help:"The skill to fail."`
	Skills  []string `sep:"none" placeholder:"PATH" help:"One skill's folder, or a folder of them. Repeatable."`
	Message string   `placeholder:"TEXT" help:"What the user says (default: the skill's first trigger)."`
	Code    string   `enum:"service_unavailable,timeout,execution_failed" default:"service_unavailable" help:"How it fails: service_unavailable, timeout or execution_failed."`
	agentChoice
	format
}

func (c *skillsDrill) Run(ctx context.Context, console *launch.Console, root *root) error {
	settings, err := config.Load(c.Config, os.Getenv)
	if err != nil {
		return err
	}
	quiet := *root
	if quiet.LogLevel == slog.LevelInfo {
		quiet.LogLevel = slog.LevelError // the failure is the drill's own doing, and the story tells of it
	}
	story, err := rehearse.Drill{Sources: quiet.rehearsal(console, c.Skills), Config: settings, Agent: c.Agent,
		Skill: c.Name, Code: skill.Code(c.Code), Message: c.Message}.Run(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(console.Out, story)
	} else {
		tellDrill(console, story)
	}
	failed := slices.ContainsFunc(story.Replies, func(reply event.Event) bool { return reply.Status != event.OK })
	if !story.Reached && !failed {
		err = errors.Join(err, fmt.Errorf("%s was not called; give a --message that asks for it, with its arguments", c.Name))
	}
	return exitStatus(err, failed)
}

func tellDrill(console *launch.Console, story rehearse.Story) {
	if story.StandIn {
		fmt.Fprintln(console.Err, "No model is set, so a rule-based stand-in words the answer.")
	}
	fmt.Fprintln(console.Out, "User:", oneLine(story.Message))
	for _, call := range story.Calls {
		line := fmt.Sprintf("%s: %s after %s", call.Skill, cmp.Or(string(call.Code), "ok"), count(call.Attempts, "attempt"))
		if call.NotRun != "" {
			line += " (not run: " + call.NotRun + ")"
		}
		fmt.Fprintln(console.Out, " ", oneLine(line))
	}
	for _, reply := range story.Replies {
		if reply.Error != nil {
			fmt.Fprintln(console.Out, "Error:", oneLine(reply.Error.Error()))
		} else {
			fmt.Fprintln(console.Out, "Reply:", plain(reply.Text))
		}
	}
}
