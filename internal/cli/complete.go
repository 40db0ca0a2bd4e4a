package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

type completeCommand struct {
	Call   string `arg:"" help:"The call's id, or enough of its start."`
	Result string `arg:"" help:"The result envelope, or - to read it from standard input."`
	patience
}

func (*completeCommand) Help() string {
	return `Examples:

	skillbus complete 3fa9 '{"status": "ok", "data": {"shipped": true}}'
	skillbus complete 3fa9 '{"status": "error", "error_code": "not_found", "message": "No such parcel."}'`
}

func (c *completeCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	envelope, err := orStdin(c.Result, console)
	if err != nil {
		return err
	}
	var given skill.Result
	if err := wire.Unmarshal([]byte(envelope), &given); err != nil {
		return fmt.Errorf(`the result must be JSON like {"status": "ok", "data": {}}: %w`, err)
	}
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	call, err := r.FindTask(ctx, c.Call)
	if errors.Is(err, inspect.ErrNoCall) || err == nil && call.Phase != session.Pending {
		return fmt.Errorf("no call %q is pending; `skillbus tasks` shows those that wait for completion", c.Call)
	} else if err != nil {
		return err
	}
	control := event.Control{Action: event.Complete, Call: call.ID, Result: json.RawMessage(envelope)}
	if err := r.session(call.Place).Control(ctx, control); err != nil {
		return err
	}
	var got *wire.Outcome
	err = c.await(ctx, r, "result", func(ctx context.Context) error {
		return poll(ctx, func(ctx context.Context) (done bool, err error) {
			got, err = r.Result(ctx, call)
			return got != nil, err
		})
	})
	if err != nil {
		return err
	}
	if got.Status != given.Status {
		return fmt.Errorf("the call ended otherwise: %s", outcome(got, 200))
	}
	_, err = fmt.Fprintf(console.Out, "Completed %s %s.\n", call.Skill, shortID(call.ID))
	return err
}
