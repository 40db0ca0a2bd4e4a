package rehearse

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/standin"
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
func (s stage) perform(ctx context.Context, r event.Request) (replies []event.Event, err error) {
	dir, err := os.MkdirTemp("", "skillbus-rehearsal")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	secret := rand.Text()
	nats, err := embedded.Start(&server.Options{StoreDir: dir, Authorization: secret})
	if err != nil {
		return nil, err
	}
	defer nats.WaitForShutdown()
	defer nats.Shutdown()
	redis := miniredis.NewMiniRedis()
	redis.RequireAuth(secret)
	if err := redis.Start(); err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	defer redis.Close()
	s.config.Apps = nil
	if errors.Is(s.config.NeedModels(), config.ErrNoModel) {
		standIn := httptest.NewServer(standin.Handler())
		defer standIn.Close()
		s.config.Models = maps.Clone(s.config.Models)
		s.config.Models[config.Default] = model.Endpoint{Name: config.Default, BaseURL: standIn.URL + "/v1", Model: "stand-in"}
	}
	options := bus.Options{URL: fmt.Sprintf("nats://%s@%s", secret, nats.Addr()), Name: app, Log: s.log}
	b, err := bus.Connect(ctx, options)
	if err != nil {
		return nil, err
	}
	defer b.Close()

	// Each part starts the next when it is ready, and the last stops them all.
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	ask := func() (err error) {
		defer stop()
		replies, err = s.ask(running, b, r)
		return err
	}
	agentWorker := func() error {
		return agent.Run(running, agent.Options{Bus: b, Config: &s.config, RedisURL: "redis://:" + secret + "@" + redis.Addr(),
			Ready: func() { group.Go(ask) }})
	}
	group.Go(func() error {
		return executor.Run(running, options, executor.Options{Sources: s.sources(), Ready: func() { group.Go(agentWorker) }})
	})
	err = group.Wait()
	return replies, cmp.Or(ctx.Err(), err)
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
