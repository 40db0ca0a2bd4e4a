package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/launch"
)

// defaultApp is the app that the command line speaks as.
const defaultApp = "cli"

// caller holds the flags that say who asks, and where.
type caller struct {
	App     string   `default:"cli" help:"The app to speak as."`
	Session string   `placeholder:"NAME" help:"The session to go on with (default: a new one)."`
	Agent   string   `placeholder:"NAME" help:"The agent that answers."`
	User    string   `placeholder:"ID" help:"The user on whose behalf skills run."`
	Roles   []string `placeholder:"ROLE" help:"The user's roles."`
}

func person(id string, roles []string) *event.User {
	if id == "" && len(roles) == 0 {
		return nil
	}
	return &event.User{ID: id, Roles: roles}
}

func (c *caller) request(message string) event.Request {
	return event.Request{ID: newName(), Message: message, Agent: c.Agent, User: person(c.User, c.Roles)}
}

func newName() string { return strings.ToLower(rand.Text()[:12]) }

// orStdin returns value, or standard input if value is "-".
func orStdin(value string, console *launch.Console) (string, error) {
	if value != "-" {
		return value, nil
	}
	in := transform.NewReader(console.In, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(in, event.MaxBytes+1))
	if err != nil {
		return "", fmt.Errorf("read standard input: %w", err)
	}
	if len(text) > event.MaxBytes {
		return "", fmt.Errorf("standard input is over the limit of %d KB", event.MaxBytes>>10)
	}
	return strings.TrimSpace(string(text)), nil
}

type askCommand struct {
	Message   []string `arg:"" optional:"" help:"The message, or - to read it from standard input."`
	Skill     string   `placeholder:"NAME" help:"Run this skill, with no model choosing."`
	Arguments string   `placeholder:"JSON" help:"The skill's arguments, or - to read them from standard input."`
	ID        string   `name:"id" help:"The request's id. With the same --session, a repeat runs nothing and prints the first reply."`
	caller
	format

	// alone is set when no other command can reach the deployment, so approvals are asked for on the spot.
	alone bool
}

func (*askCommand) Help() string {
	return `Exits with 0 only if the reply is ok. Ctrl-C cancels the turn.

Examples:

	skillbus ask "What is 500 * 4?"
	skillbus ask --session trip --user u7 "And in Lisbon?"
	skillbus ask --skill calculate --arguments '{"expression": "0.1 + 0.2"}' --json`
}

func (c *askCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	request, err := c.build(console)
	if err != nil {
		return err
	}
	r, err := dial(ctx, root.Bus("skillbus", root.logger(console)))
	if err != nil {
		return err
	}
	defer r.close()
	return c.ask(ctx, console, r, request)
}

func (c *askCommand) build(console *launch.Console) (event.Request, error) {
	message, err := orStdin(strings.Join(c.Message, " "), console)
	arguments, argumentsErr := orStdin(c.Arguments, console)
	request := c.request(message)
	request.ID, request.Skill, request.Arguments = cmp.Or(c.ID, request.ID), c.Skill, json.RawMessage(arguments)
	switch {
	case err != nil || argumentsErr != nil:
		return request, cmp.Or(err, argumentsErr)
	case arguments != "" && !json.Valid(request.Arguments):
		return request, errors.New(`--arguments must be a JSON object, such as '{"name": "value"}'`)
	case c.ID != "" && c.Session == "":
		return request, errors.New("--id needs --session: a repeat is recognised only within its session")
	}
	return request, request.Validate()
}

func (c *askCommand) ask(ctx context.Context, console *launch.Console, r *remote, request event.Request) error {
	t, session := &transcript{console: console}, r.client.Session(c.App, cmp.Or(c.Session, newName()))
	var watching sync.WaitGroup
	waiting, answered := context.WithCancel(ctx)
	options := []client.Option{
		client.OnStored(func() { watching.Go(func() { r.noteOutages(waiting, t) }) }),
		client.OnEvent(func(e event.Event) {
			if !c.JSON || e.Type == event.ApprovalNeeded {
				t.event(e)
			}
			if e.Type == event.ApprovalNeeded && c.alone {
				approveAlone(ctx, t, session, &e)
			} else if e.Type == event.ApprovalNeeded {
				t.howToApprove(&e)
			}
		}),
	}
	if !c.JSON && isTerminal(console.Out) { // a pipe must not get text that a retry takes back
		options = append(options, client.OnDelta(t.delta))
	}
	reply, err := session.Ask(ctx, request, options...)
	answered()
	watching.Wait()
	if err != nil && ctx.Err() != nil {
		reply, err = cancelAsked(ctx, session, request.ID)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		err = printJSON(console.Out, placedReply{App: session.App(), Session: session.ID(), Event: reply})
	} else {
		t.reply(&reply)
	}
	if err == nil && reply.Status != event.OK {
		return launch.ErrReported
	}
	return err
}

// approveAlone asks the person at the terminal, and with nobody there denies the call.
func approveAlone(ctx context.Context, t *transcript, session client.Session, e *event.Event) {
	answer := "nobody was there to approve it; use skillbus dev with skillbus chat"
	if isTerminal(t.console.In) && len(e.Roles) == 0 {
		t.prompt(approvalPrompt(e))
		typed := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(t.console.In).ReadString('\n') // no answer is a no
			typed <- line
		}()
		select {
		case answer = <-typed:
			t.entered()
		case <-ctx.Done():
			return
		}
	}
	control := answerOf(e, answer)
	if len(e.Roles) > 0 { // only a user with an id may deny such a call
		control = event.Control{Action: event.Cancel, Request: e.Request}
		t.note("It takes someone with a role: use skillbus dev with skillbus approve.")
	}
	if err := session.Control(ctx, control); err != nil {
		t.note("%v", err)
	}
}

// placedReply is a reply as it is printed, with what is needed to go on with its session.
type placedReply struct {
	Line    int    `json:"line,omitempty"`
	App     string `json:"app"`
	Session string `json:"session"`
	event.Event
}

// cancelAsked cancels a request whose asker was interrupted, and waits a moment for its reply.
func cancelAsked(ctx context.Context, session client.Session, id string) (event.Event, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := session.Cancel(ctx, id); err != nil {
		return event.Event{}, fmt.Errorf("interrupted, and could not cancel request %s: %w", id, err)
	}
	reply, err := session.Await(ctx, id)
	if err != nil {
		return reply, fmt.Errorf("interrupted; the cancel is stored. See: skillbus sessions show %s %s", session.App(), session.ID())
	}
	return reply, nil
}

// noteOutages says so whenever the last agent worker is gone, until ctx ends.
// A quick reply ends it before it has read anything.
func (r *remote) noteOutages(ctx context.Context, t *transcript) {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return
	}
	c, err := openCatalog(ctx, r.Bus)
	if err != nil {
		return
	}
	defer c.Close()
	for {
		if _, err := c.Await(ctx, func(v *catalog.View) bool { return len(v.Agents) == 0 }); err != nil {
			return
		}
		t.note("Waiting: %s. What was sent is stored, and runs when one starts.", noAgent)
		if _, err := c.Await(ctx, func(v *catalog.View) bool { return len(v.Agents) > 0 }); err != nil {
			return
		}
	}
}
