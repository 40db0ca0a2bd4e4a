package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/wire"
)

type cancelCommand struct {
	Target []string `arg:"" help:"APP SESSION [REQUEST], or a call's id or enough of its start."`
	patience
}

func (*cancelCommand) Help() string {
	return `With no request it ends the session's running turn. With a call it ends the task,
or else the request, that the call belongs to.

Examples:

	skillbus cancel shop s42
	skillbus cancel shop s42 order-1042
	skillbus cancel 3fa9`
}

func (c *cancelCommand) Validate() error {
	if len(c.Target) > 3 {
		return errors.New("want APP SESSION [REQUEST], or a call's id")
	}
	return nil
}

func (c *cancelCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	find := c.findRequest
	if len(c.Target) == 1 {
		find = c.findCall
	}
	place, id, err := find(ctx, r)
	if err != nil {
		return err
	}
	if err := r.session(place).Cancel(ctx, id); err != nil {
		return err
	}
	return c.await(ctx, r, "cancel", func(ctx context.Context) error {
		reply, err := r.session(place).Await(ctx, id)
		if err != nil {
			return err
		}
		if reply.Status != event.Cancelled {
			return fmt.Errorf("too late: %q ended as %s", id, reply.Status)
		}
		_, err = fmt.Fprintf(console.Out, "Cancelled %s.\n", oneLine(id))
		return err
	})
}

func (c *cancelCommand) findCall(ctx context.Context, r *remote) (inspect.Place, string, error) {
	call, err := r.FindTask(ctx, c.Target[0])
	if errors.Is(err, inspect.ErrNoCall) {
		call, err = r.FindApproval(ctx, c.Target[0])
	}
	if errors.Is(err, inspect.ErrNoCall) {
		err = fmt.Errorf("no task or waiting call is %q; for a request, give APP SESSION [REQUEST]", c.Target[0])
	}
	if err != nil {
		return inspect.Place{}, "", err
	}
	return call.Place, cmp.Or(call.Task, call.Request), nil
}

func (c *cancelCommand) findRequest(ctx context.Context, r *remote) (inspect.Place, string, error) {
	story, err := r.Story(ctx, wire.Session{App: c.Target[0], ID: c.Target[1]}, 1)
	if err != nil {
		return inspect.Place{}, "", err
	}
	var open []string
	for _, t := range slices.Concat(story.Turns, story.Unread) {
		if t.Ended.IsZero() && t.Request != "" {
			open = append(open, t.Request)
		}
	}
	if len(c.Target) == 2 {
		if len(open) == 0 {
			return story.Place, "", errors.New("the session has no request under way")
		}
		return story.Place, open[0], nil
	}
	id := c.Target[2]
	unlisted := len(story.Unread) >= inspect.MaxUnread
	if !unlisted && !slices.Contains(open, id) && !slices.ContainsFunc(story.Tasks, func(t inspect.Task) bool { return t.Call == id }) {
		return story.Place, "", fmt.Errorf("the session has no request %q under way", id)
	}
	return story.Place, id, nil
}
