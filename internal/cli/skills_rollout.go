package cli

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/skill"
)

// releaseCommands are the tools of someone who ships skills.
type releaseCommands struct {
	Rollout  skillsRollout  `cmd:"" help:"Set a version's stage or share of sessions, or step it up automatically."`
	Promote  skillsPromote  `cmd:"" help:"Give a version all the traffic: by default the canary, or else the shadow."`
	Rollback skillsRollback `cmd:"" help:"Put a version back at 0%: by default the canary, or else the stable one."`
	Disable  skillsDisable  `cmd:"" help:"Switch off a skill, or one version."`
	Enable   skillsEnable   `cmd:"" help:"Switch it on again."`
	Retire   skillsRetire   `cmd:"" help:"Drain a version, then remove it."`
	History  skillsHistory  `cmd:"" help:"Show who changed a skill's rollout, when and why."`
	Stats    skillsStats    `cmd:"" help:"Show each version's calls, errors, latency, tokens and feedback."`
	Shadow   skillsShadow   `cmd:"" help:"Report on a skill or version in shadow."`
	Replay   skillsReplay   `cmd:"" help:"Send recorded calls to a shadow version, and report."`
}

// oneVersion is the arguments of a command that needs a version, and anyVersion of one that can do without.
type (
	oneVersion struct {
		Name    string `arg:"" help:"The skill."`
		Release string `arg:"" name:"version" help:"Its version."`
	}
	anyVersion struct {
		Name    string `arg:"" help:"The skill."`
		Release string `arg:"" name:"version" optional:"" help:"Its version."`
	}
)

// signature is the flags of every change.
type signature struct {
	Reason string `placeholder:"TEXT" help:"Why, for the history."`
	By     string `placeholder:"NAME" help:"Who, for the history (default: your login name)."`
	format
}

func (s signature) order(v anyVersion) rollout.Order {
	if me, err := user.Current(); s.By == "" && err == nil {
		s.By = me.Username
	}
	return rollout.Order{Skill: v.Name, Version: v.Release, By: s.By, Reason: s.Reason}
}

func (r *remote) operator() rollout.Operator { return rollout.Operator{Bus: r.Bus, Catalog: r.Catalog} }

type operation func(rollout.Operator, context.Context, rollout.Order) (catalog.Change, error)

// change does an operation, and shows how the skill stands after it.
func (s signature) change(ctx context.Context, console *launch.Console, root *root, v anyVersion, do operation) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	change, err := do(r.operator(), ctx, s.order(v))
	if err != nil {
		return err
	}
	if s.JSON {
		return printJSON(console.Out, change)
	}
	changed, err := r.Catalog.View().Find(v.Name)
	if err != nil {
		return err
	}
	return table[*catalog.Version]{
		header: "NAME\tVERSION\tSTAGE\tTRAFFIC\tWORKERS\tCHANGE",
		row: func(v *catalog.Version) []any {
			action := ""
			if change.Version == v.Version || change.Version == "" {
				action = change.Action
			}
			return []any{v.Name, v.Version, v.Stage, percent(v.Traffic / 100), len(v.Workers), dash(action)}
		},
	}.print(console, s.format, changed.Versions)
}

func percent(rate float64) string { return fmt.Sprintf("%.3g%%", 100*rate) }

type skillsRollout struct {
	oneVersion
	Stage     skill.Stage   `placeholder:"STAGE" help:"live, shadow or disabled."`
	Traffic   *float64      `placeholder:"PERCENT" help:"Make it a canary for this share of sessions. This also ends a shadow."`
	Auto      bool          `help:"Step through 1, 10, 50 and 100% while it is healthy."`
	StepTime  time.Duration `placeholder:"DURATION" help:"With --auto, the least time at each step (default: 5m)."`
	StepCalls int64         `placeholder:"N" help:"With --auto, the good calls that each step needs (default: 50)."`
	Sample    *float64      `placeholder:"PERCENT" help:"The share of turns or calls to shadow."`
	signature
}

func (c *skillsRollout) Validate() error {
	if !c.Auto && (c.StepTime != 0 || c.StepCalls != 0) {
		return errors.New("--step-time and --step-calls go with --auto")
	}
	return nil
}

func (c *skillsRollout) Run(ctx context.Context, console *launch.Console, root *root) error {
	s := rollout.Setting{Stage: c.Stage, Traffic: c.Traffic, Sample: c.Sample}
	if c.Auto {
		s.Auto = &catalog.Auto{StepTime: skill.Seconds(c.StepTime.Seconds()), StepCalls: c.StepCalls}
	}
	return c.change(ctx, console, root, anyVersion(c.oneVersion), func(op rollout.Operator, ctx context.Context, o rollout.Order) (catalog.Change, error) {
		return op.Set(ctx, o, s)
	})
}

// plainChange is a change with no settings.
type plainChange struct {
	anyVersion
	signature
}

type (
	skillsPromote  plainChange
	skillsRollback plainChange
	skillsDisable  plainChange
	skillsEnable   plainChange
)

func (c *skillsPromote) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.change(ctx, console, root, c.anyVersion, rollout.Operator.Promote)
}

func (c *skillsRollback) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.change(ctx, console, root, c.anyVersion, rollout.Operator.Rollback)
}

func (c *skillsDisable) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.change(ctx, console, root, c.anyVersion, rollout.Operator.Disable)
}

func (c *skillsEnable) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.change(ctx, console, root, c.anyVersion, rollout.Operator.Enable)
}

type skillsRetire struct {
	oneVersion
	Wait time.Duration `default:"30s" help:"How long to wait for its calls to end and its workers to stop."`
	signature
}

func (c *skillsRetire) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	ref, deadline := catalog.Ref(c.Name, c.Release), time.Now().Add(c.Wait)
	var state rollout.Retirement
	var said string
	err = poll(ctx, func(ctx context.Context) (_ bool, err error) {
		if state, err = r.operator().Retire(ctx, c.order(anyVersion(c.oneVersion))); err != nil || state.Removed {
			return true, err
		}
		next := "gets no new calls, and is finishing those that it has."
		if state.Calls == 0 {
			next = "has no calls left. Stop its workers, or take it out of their --skills."
		}
		if next != said {
			said = next
			fmt.Fprintln(console.Err, ref, next)
		}
		return time.Now().After(deadline), nil
	})
	if err == nil && c.JSON {
		err = printJSON(console.Out, state)
	} else if state.Removed {
		_, err = fmt.Fprintln(console.Out, ref, "is removed.")
	}
	if err == nil && !state.Removed {
		return fmt.Errorf("%s is retired, but still has %s and %s; run this again to remove it once both are gone",
			ref, count(int(state.Calls), "call"), count(state.Workers, "worker"))
	}
	return err
}

type skillsHistory struct {
	Name string `arg:"" help:"The skill."`
	format
}

func (c *skillsHistory) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	history, err := r.operator().History(c.Name)
	if err != nil {
		return err
	}
	return table[catalog.Change]{
		header: "WHEN\tBY\tVERSION\tCHANGE\tREASON",
		empty:  "Nobody has changed its rollout; its manifests decide.",
		row: func(c catalog.Change) []any {
			return []any{c.At.Format(time.RFC3339), c.By, dash(c.Version), c.Action, dash(c.Reason)}
		},
	}.print(console, c.format, history)
}
