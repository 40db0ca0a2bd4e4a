package rehearse

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/dev/inprocess"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/skill"
)

// app is the one that rehearsed calls come from.
const app = "rehearsal"

// stage is a deployment of its own for one request. It has the real workers, but shares no
// server with anything, and no skill runs except through act.
type stage struct {
	cast   cast
	config config.Config
	act    func(context.Context, *member, *skill.Call) skill.Result
	log    *slog.Logger
}

// perform returns the reply to a request, and then those of its tasks. It approves every call.
func (s stage) perform(ctx context.Context, r event.Request) ([]event.Event, error) {
	parts := inprocess.New()
	defer parts.Close()
	b, err := s.start(ctx, parts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(parts.Wait(ctx)) }()
	replies, err := s.ask(ctx, b, r)
	return replies, cmp.Or(context.Cause(ctx), err)
}

func (s stage) start(ctx context.Context, parts *inprocess.Parts) (*bus.Bus, error) {
	s.config.Apps = nil
	if _, err := parts.StandIn(&s.config); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skillbus-rehearsal")
	if err != nil {
		return nil, err
	}
	parts.OnClose(func() { _ = os.RemoveAll(dir) })
	nats := bus.Options{Name: app, Log: s.log}
	if nats.URL, err = parts.NATS(&server.Options{StoreDir: dir, Authorization: rand.Text()}); err != nil {
		return nil, err
	}
	redisURL, err := parts.Redis()
	if err != nil {
		return nil, err
	}
	b, err := bus.Connect(ctx, nats)
	if err != nil {
		return nil, err
	}
	parts.OnClose(b.Close)
	err = parts.Run(ctx, func(ctx context.Context, ready func()) error {
		return executor.Run(ctx, nats, executor.Options{Sources: s.sources(), Ready: ready})
	})
	if err != nil {
		return nil, err
	}
	return b, parts.Run(ctx, func(ctx context.Context, ready func()) error {
		return agent.Run(ctx, agent.Options{Bus: b, Config: &s.config, RedisURL: redisURL, Ready: ready})
	})
}

// sources gives each skill its own manifest, with act in place of its runner.
func (s stage) sources() executor.Sources {
	sources := executor.Sources{Log: s.log}
	for _, each := range s.cast {
		m := each.Manifest
		m.Stage, m.TrafficRatio, m.RequiredEnvVars = skill.StageLive, nil, nil
		m.Retry.Initial, m.PendingTimeout = 0.001, 0.001 // nobody will complete a pending call
		if m.Run.Steps == nil {
			m.Run = skill.Run{Builtin: m.Name}
			m.OutputSchema = nil // act checks the output before it masks it
			sources.Builtins = append(sources.Builtins, skill.Builtin{Name: m.Name,
				Run: func(ctx context.Context, call *skill.Call) (skill.Result, error) { return s.act(ctx, each, call), nil }})
		}
		sources.Manifests = append(sources.Manifests, m)
	}
	return sources
}

func (s stage) ask(ctx context.Context, b *bus.Bus, r event.Request) (replies []event.Event, err error) {
	c, err := client.New(b.Conn)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	session := c.Session(app, nuid.Next())
	r.User = s.cast.user()
	if _, err := session.Submit(ctx, r); err != nil {
		return nil, err
	}
	awaited := 1
	for entry, err := range session.Watch(ctx, 0) {
		if entry.Type == event.ApprovalNeeded {
			err = session.Approve(ctx, entry.Call, &event.User{ID: "approver", Roles: entry.Roles})
		}
		if err != nil {
			return nil, err
		}
		if entry.Type == event.Reply {
			if replies, awaited = append(replies, entry.Event), awaited+len(entry.Tasks); len(replies) == awaited {
				break
			}
		}
	}
	return replies, nil
}

// user may call every skill.
func (c cast) user() *event.User {
	user := &event.User{ID: "tester"}
	for _, m := range c {
		user.Roles = append(user.Roles, m.Roles...)
	}
	slices.Sort(user.Roles)
	user.Roles = slices.Compact(user.Roles)
	return user
}
