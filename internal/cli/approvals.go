package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

type approvalsCommand struct {
	App   string `placeholder:"NAME" help:"Only this app's."`
	Limit int    `default:"1000" help:"The most to list, oldest first; 0 for all."`
	format
}

func (c *approvalsCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	approvals, err := r.Approvals(ctx, c.App, c.Limit)
	if err != nil {
		return err
	}
	if len(approvals) == c.Limit && c.Limit > 0 {
		defer fmt.Fprintf(console.Err, "These are the oldest %d. --limit 0 lists all.\n", c.Limit)
	}
	return table[inspect.Approval]{
		header: "CALL\tAPP\tSESSION\tUSER\tAPPROVERS\tEXPIRES\tSKILL\tARGUMENTS",
		empty:  "Nothing waits for approval.",
		row: func(a inspect.Approval) []any {
			// An approver must see all of the arguments.
			return []any{shortID(a.Call), a.App, a.Session, dash(brief(a.User, 30)), cmp.Or(strings.Join(a.Roles, ","), "anyone"),
				relative(a.Expires), a.Skill, exact(a.Arguments) + " " + exact(a.Injected)}
		},
	}.print(console, c.format, approvals)
}

// answer is what approve and deny share.
type answer struct {
	Call  string   `arg:"" help:"The call's id, or enough of its start."`
	By    string   `placeholder:"ID" help:"Who answers."`
	Roles []string `placeholder:"ROLE" help:"Their roles, where the skill asks for one."`
	patience
}

type approveCommand struct{ answer }

func (*approveCommand) Help() string {
	return `Examples:

	skillbus approve 3fa9
	skillbus approve 3fa9 --by u7 --roles supervisor`
}

func (c *approveCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.give(ctx, console, root, event.Control{Action: event.Approve})
}

type denyCommand struct {
	answer
	Reason string `placeholder:"TEXT" help:"Why. The model is told."`
}

func (*denyCommand) Help() string {
	return `Example:

	skillbus deny 3fa9 --reason "The order was refunded last week."`
}

func (c *denyCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	return c.give(ctx, console, root, event.Control{Action: event.Deny, Reason: c.Reason})
}

func (c *answer) give(ctx context.Context, console *launch.Console, root *root, control event.Control) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	call, err := r.FindApproval(ctx, c.Call)
	if errors.Is(err, inspect.ErrNoCall) {
		return fmt.Errorf("no call %q waits for approval; `skillbus approvals` lists those that do", c.Call)
	} else if err != nil {
		return err
	}
	control.Call, control.By = call.ID, person(c.By, c.Roles)
	if err := r.session(call.Place).Control(ctx, control); err != nil {
		return err
	}
	return c.await(ctx, r, "answer", func(ctx context.Context) error {
		for e, err := range r.session(call.Place).Watch(ctx, call.Seq) {
			v := inspect.VerdictOf(&e.Event, e.At)
			switch {
			case err != nil:
				return err
			case e.Status == event.Cancelled && e.Request == cmp.Or(call.Task, call.Request):
				return errors.New("too late: the call was cancelled")
			case e.Call != call.ID:
			case e.Type == event.ApprovalRefused && v.By == c.By:
				return errors.New(verdict(v))
			case e.Type != event.ApprovalResolved:
			case v.By != c.By || *e.Approved != (control.Action == event.Approve):
				return errors.New("too late: it was " + verdict(v))
			default:
				_, err = fmt.Fprintf(console.Out, "%s %s: %s\n", call.Skill, shortID(call.ID), verdict(v))
				return err
			}
		}
		return nil
	})
}
