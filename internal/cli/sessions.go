package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/wire"
)

type sessionsCommand struct {
	List  sessionsList  `cmd:"" default:"withargs" help:"List sessions, the most recently active first."`
	Show  sessionsShow  `cmd:"" help:"Tell the story of each turn of a session."`
	Erase sessionsErase `cmd:"" help:"Remove a session, or a user's sessions, from every store."`
}

func (*sessionsCommand) Help() string {
	return `Examples:

	skillbus sessions list --app shop
	skillbus sessions show shop s42 --last 3
	skillbus sessions erase shop s42
	skillbus sessions erase shop --user u7`
}

type sessionsList struct {
	App    string `placeholder:"NAME" help:"Only this app's."`
	User   string `placeholder:"ID" help:"Only this user's. It reads the whole journal."`
	Limit  int    `default:"20" help:"How many to list."`
	Before uint64 `placeholder:"SEQ" help:"Go on after the session with this seq."`
	format
}

func (c *sessionsList) Validate() error {
	if c.Limit < 1 {
		return errors.New("--limit must be 1 or more")
	}
	return nil
}

func (c *sessionsList) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	page, err := r.Sessions(ctx, inspect.Query{App: c.App, User: c.User, Limit: c.Limit, Before: c.Before})
	if err != nil {
		return err
	}
	if page.Next != 0 && !c.JSON {
		defer fmt.Fprintf(console.Err, "For older ones, add --before %d\n", page.Next)
	}
	return table[inspect.Summary]{
		header: "APP\tSESSION\tACTIVE\tTURNS\tUSER\tSTATUS\tLAST MESSAGE",
		empty:  "No session.",
		row: func(s inspect.Summary) []any {
			status := string(s.Status)
			if len(s.Waiting) > 0 {
				status = "waits on " + s.Waiting[0].String()
			}
			return []any{s.App, s.Session, relative(s.Active), s.Turns, dash(brief(s.User, 30)), status, brief(cmp.Or(s.Message, s.Skill), 60)}
		},
	}.print(console, c.format, page.Sessions)
}

type sessionsShow struct {
	App     string `arg:"" help:"The session's app."`
	Session string `arg:"" help:"The session's name."`
	Last    uint16 `placeholder:"N" help:"Only the last N requests, and any that is unfinished."`
	Full    bool   `help:"Do not shorten long arguments and results."`
	format
}

func (c *sessionsShow) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	story, err := r.Story(ctx, wire.Session{App: c.App, ID: c.Session}, int(c.Last))
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(console.Out, story)
	}
	return tellStory(console.Out, story, c.Full)
}

type sessionsErase struct {
	App     string `arg:"" optional:"" help:"The app. With --user it may be left out if only one app knows the user."`
	Session string `arg:"" optional:"" help:"The session's name."`
	User    string `placeholder:"ID" help:"Erase every session that holds a request of this user."`
	patience
}

func (c *sessionsErase) Validate() error {
	if (c.Session == "") == (c.User == "") {
		return errors.New("want APP SESSION, or [APP] --user ID")
	}
	return nil
}

func (c *sessionsErase) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	sessions := []wire.Session{{App: c.App, ID: c.Session}}
	if c.User != "" {
		if sessions, err = r.UserSessions(ctx, c.App, c.User); err != nil {
			return err
		}
		if len(sessions) == 0 {
			return fmt.Errorf("no session holds a request of the user %q", c.User)
		}
		if first, last := sessions[0].App, sessions[len(sessions)-1].App; first != last {
			return fmt.Errorf("the apps %s and %s both have a user %q, who may be different people; name the app", first, last, c.User)
		}
	}
	// Every erase is stored before any is waited for, so that an interrupt leaves none out.
	footprints := make([]*inspect.Footprint, len(sessions))
	var sending errgroup.Group
	sending.SetLimit(16)
	for i, s := range sessions {
		sending.Go(func() (err error) {
			if footprints[i], err = r.Footprint(ctx, s); err == nil {
				return r.client.Session(s.App, s.ID).Erase(ctx)
			} else if c.User != "" && errors.Is(err, inspect.ErrNoSession) {
				return nil
			}
			return err
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	for i, s := range sessions {
		if footprints[i] == nil {
			continue
		}
		if err := c.await(ctx, r, "erase of "+s.ID, func(ctx context.Context) error { return poll(ctx, footprints[i].Gone) }); err != nil {
			return err
		}
		fmt.Fprintf(console.Out, "Erased %s %s.\n", s.App, s.ID)
	}
	return nil
}
