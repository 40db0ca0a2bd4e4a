package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/wire"
)

type chatCommand struct{ caller }

func (*chatCommand) Help() string {
	return `Ctrl-C cancels the turn. Ctrl-D, or Ctrl-C between turns, leaves; tasks go on.

Examples:

	skillbus chat
	skillbus chat --app shop --session s42 --user u7 --roles customer`
}

func (c *chatCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	// A signal ends ctx, but here the first Ctrl-C only ends a turn.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	life, leave := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() {
		if context.Cause(ctx) == ctx.Err() { //nolint:errorlint // a signal's cause matches context.Canceled too
			leave()
		}
	})()
	var background sync.WaitGroup
	defer background.Wait()
	defer leave()

	talk := &conversation{caller: &c.caller, transcript: &transcript{console: console}, live: isTerminal(console.In),
		session: r.client.Session(c.App, cmp.Or(c.Session, newName())), news: make(chan func() error)}
	after, err := talk.resume(life, r)
	if err != nil {
		return err
	}
	background.Go(func() { talk.watch(life, after) })
	background.Go(func() { r.noteOutages(life, talk.transcript) })
	return talk.run(life, signals)
}

// conversation is a chat under way. Only run's goroutine touches it.
type conversation struct {
	*caller
	*transcript
	session client.Session
	// live is set if a person is typing, and not a pipe.
	live bool
	// news carries what the watch has seen, as work for run.
	news chan func() error

	// turn is the request that is being answered, and stopping is set once it was cancelled.
	turn     string
	stopping bool
	// asks are the approvals to prompt for, and ahead the messages typed while a turn ran.
	asks  []event.Event
	ahead []string
}

// resume takes up what an earlier chat left open, and returns the sequence to watch from.
func (c *conversation) resume(ctx context.Context, r *remote) (after uint64, err error) {
	story, err := r.Story(ctx, wire.Session{App: c.session.App(), ID: c.session.ID()}, 1)
	if errors.Is(err, inspect.ErrNoSession) {
		story = &inspect.Story{}
	} else if err != nil {
		return 0, err
	}
	c.note("Session %s of app %s. Ctrl-C cancels a turn, Ctrl-D leaves.", c.session.ID(), c.session.App())
	for _, t := range story.Turns {
		if t.Status == inspect.Running {
			c.turn = t.Request
			c.note("Still answering: %s", brief(cmp.Or(t.Message, t.Skill), 100))
		}
	}
	if story.Seq == 0 {
		return 0, nil
	}
	for a, err := range r.Bus.Approvals(ctx, story.Name()) {
		if err != nil {
			return 0, err
		}
		c.hear(*a.Approval)
	}
	return story.Seq, nil
}

func (c *conversation) watch(ctx context.Context, after uint64) {
	tell := func(work func() error) {
		select {
		case c.news <- work:
		case <-ctx.Done():
		}
	}
	onDelta := client.OnDelta(func(d event.Delta) {
		tell(func() error {
			if d.Request == c.turn {
				c.delta(d)
			}
			return nil
		})
	})
	for entry, err := range c.session.Watch(ctx, after, onDelta) {
		tell(func() error {
			c.hear(entry.Event)
			return err
		})
	}
}

func readLines(ctx context.Context, in io.Reader, lines chan<- string) {
	defer close(lines)
	for reader := bufio.NewReader(in); ; {
		line, err := reader.ReadString('\n')
		if line != "" {
			select {
			case lines <- strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")):
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (c *conversation) run(ctx context.Context, signals <-chan os.Signal) error {
	lines := make(chan string)
	go readLines(ctx, c.console.In, lines)
	defer c.finish()
	for err := error(nil); ; {
		for err == nil && c.turn == "" && len(c.ahead) > 0 {
			err = c.send(ctx)
		}
		wanted := c.turn == "" || len(c.asks) > 0
		if err != nil || lines == nil && wanted {
			return err
		}
		// What a person types early is read at once, so that it cannot pass for the answer to an approval.
		input := lines
		if !wanted && !c.live {
			input = nil
		}
		c.invite()
		select {
		case <-ctx.Done():
			return nil
		case work := <-c.news:
			err = work()
		case line, open := <-input:
			if !open {
				lines = nil
			} else {
				err = c.take(ctx, line)
			}
		case s := <-signals:
			if s != os.Interrupt || c.turn == "" || c.stopping {
				return nil
			}
			c.interrupted()
			c.stopping, c.ahead = true, nil
			c.asks = slices.DeleteFunc(c.asks, func(e event.Event) bool { return e.Request == c.turn })
			c.note("Cancelling. Ctrl-C again leaves.")
			err = c.session.Cancel(ctx, c.turn)
		}
	}
}

func (c *conversation) invite() {
	switch {
	case !c.live:
	case len(c.asks) > 0:
		c.prompt(approvalPrompt(&c.asks[0]))
	case c.turn == "":
		c.prompt("> ")
	}
}

func (c *conversation) finish() {
	for _, e := range c.asks {
		c.howToApprove(&e)
	}
	c.note("To go on: skillbus chat --app %s --session %s", c.session.App(), c.session.ID())
}

func (c *conversation) take(ctx context.Context, line string) error {
	if c.live {
		c.entered()
	}
	if len(c.asks) > 0 {
		control := answerOf(&c.asks[0], line)
		control.By, c.asks = person(c.User, c.Roles), c.asks[1:]
		return c.session.Control(ctx, control)
	}
	if line != "" {
		c.ahead = append(c.ahead, line)
	}
	return nil
}

func (c *conversation) send(ctx context.Context) error {
	request := c.request(c.ahead[0])
	request.Stream, c.ahead = true, c.ahead[1:]
	id, err := c.session.Submit(ctx, request)
	if refusal, ok := errors.AsType[*event.Error](err); ok {
		c.note("%s", refusal.Message)
		return nil
	}
	c.turn = id
	return err
}

func (c *conversation) hear(e event.Event) {
	c.event(e)
	switch e.Type {
	case event.ApprovalNeeded:
		if len(e.Roles) > 0 { // users cannot approve their own
			c.howToApprove(&e)
		} else if !slices.ContainsFunc(c.asks, func(known event.Event) bool { return known.Call == e.Call }) {
			c.asks = append(c.asks, e)
		}
	case event.ApprovalResolved:
		c.asks = slices.DeleteFunc(c.asks, func(open event.Event) bool { return open.Call == e.Call })
	case event.Reply:
		if e.Parent != "" {
			c.note("Task %s has ended.", shortID(e.Request))
		}
		c.reply(&e)
		if e.Status == event.Cancelled {
			c.asks = slices.DeleteFunc(c.asks, func(open event.Event) bool { return open.Request == cmp.Or(e.Parent, e.Request) })
		}
		if e.Request == c.turn {
			c.turn, c.stopping = "", false
		}
	}
}

func approvalPrompt(e *event.Event) string {
	return fmt.Sprintf("  Run %s %s? [y/N, or a reason to deny] ", oneLine(e.Skill), brief(string(e.Arguments), 60))
}

// answerOf reads what a person typed at approvalPrompt. All but a plain yes is a no.
func answerOf(e *event.Event, typed string) event.Control {
	control := event.Control{Action: event.Deny, Call: e.Call}
	switch typed = strings.TrimSpace(typed); strings.ToLower(typed) {
	case "y", "yes":
		control.Action = event.Approve
	case "", "n", "no":
		control.Reason = "the user said no"
	default:
		control.Reason = typed
	}
	return control
}
