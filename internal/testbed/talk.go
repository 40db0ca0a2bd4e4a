package testbed

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skillworker"
)

// Text is the argument of the skills that Skill makes.
type Text struct {
	Text string `json:"text"`
}

// Skill is a Go skill that counts its runs.
type Skill struct {
	skillworker.Skill
	Runs atomic.Int64
}

// Skill makes a no_op skill of version 1.0.0, unless the manifest lines in yaml say otherwise.
// With a nil run it returns "<name>:<text>".
func (b *Bed) Skill(name, yaml string, run func(context.Context, *skill.Call, Text) (any, error)) *Skill {
	b.T.Helper()
	for field, value := range map[string]string{"name": name, "version": "1.0.0", "side_effects": "no_op",
		"description": "Use this when the user asks for " + name + ".", "run": "{builtin: " + name + "}"} {
		if !strings.Contains("\n"+yaml, "\n"+field+":") {
			yaml += "\n" + field + ": " + value
		}
	}
	m, err := manifest.Parse(name+".yaml", []byte(yaml))
	b.Must(err)
	s := &Skill{Skill: skillworker.Skill{Manifest: m}}
	if m.Run.Builtin != "" {
		s.Func = skill.Func(name, func(ctx context.Context, call *skill.Call, in Text) (any, error) {
			if s.Runs.Add(1); run == nil {
				return name + ":" + in.Text, nil
			}
			return run(ctx, call, in)
		})
	}
	return s
}

// Deploy starts one skill worker with these skills, and then an agent worker with this skillbus.yaml.
func (b *Bed) Deploy(yaml string, skills ...*Skill) (stopAgent func()) {
	b.T.Helper()
	if len(skills) > 0 {
		served := make([]skillworker.Skill, len(skills))
		for i, s := range skills {
			served[i] = s.Skill
		}
		b.Skills(served...)
	}
	return b.Agent(yaml)
}

// Calling is a message that makes the model call these skills, one a round, each with {"text": text}.
func Calling(text string, skills ...string) string {
	script := modeltest.Script{Tag: text}
	for _, name := range skills {
		script.Rounds = append(script.Rounds, []modeltest.Call{{Name: name, Arguments: string(wire.JSON(Text{text}))}})
	}
	return script.Message()
}

// Session is one of the bed's app.
func (b *Bed) Session(id string) client.Session { return b.Client.Session(b.App, id) }

// Ask returns the reply to a request.
func (b *Bed) Ask(session string, r event.Request, with ...client.Option) event.Event {
	b.T.Helper()
	reply, err := b.Session(session).Ask(b.Ctx, r, with...)
	b.Must(err)
	return reply
}

// Say returns the reply to a message.
func (b *Bed) Say(session, message string) event.Event {
	b.T.Helper()
	return b.Ask(session, event.Request{Message: message})
}

// Submit stores a request.
func (b *Bed) Submit(session string, r event.Request, with ...client.Option) {
	b.T.Helper()
	_, err := b.Session(session).Submit(b.Ctx, r, with...)
	b.Must(err)
}

// Await returns the session's first event of this type for this request, whether it is stored yet or not.
func (b *Bed) Await(session string, kind event.Type, request string) event.Event {
	b.T.Helper()
	for entry, err := range b.Session(session).Watch(b.Ctx, 0) {
		if err != nil {
			b.Must(fmt.Errorf("no %s event for request %s of session %s: %w", kind, request, session, err))
		}
		if entry.Type == kind && entry.Request == request {
			return entry.Event
		}
	}
	return event.Event{}
}

// Shows wants an ok reply whose text holds every part. The scripted model quotes the results that it was shown.
func (b *Bed) Shows(reply event.Event, parts ...string) {
	b.T.Helper()
	for _, part := range parts {
		if reply.Status != event.OK || !strings.Contains(reply.Text, part) {
			b.T.Errorf("want an ok reply with %q, got %.600s", part, wire.JSON(reply))
		}
	}
}

// Holds says which of the streams does not hold exactly n messages, or returns nil.
func (b *Bed) Holds(n uint64, streams ...*bus.Stream) error {
	for _, s := range streams {
		info, err := s.Info(b.Ctx, "")
		if err != nil {
			return err
		}
		if info.State.Msgs != n {
			return fmt.Errorf("%s holds %d messages, want %d", s.Name(), info.State.Msgs, n)
		}
	}
	return nil
}
