package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/inspect"
)

const app = "bench"

// layout says how skillbus is deployed. The zero value is one of everything, with no sync.
type layout struct {
	sync                        bool
	nodes, agents, skillWorkers int
	modelDelay                  time.Duration
	// skills are paths, beside the shipped calculate skill.
	skills []string
}

// skillbus is a running deployment, with a caller's connection to it.
type skillbus struct {
	*rig
	servers  []natsServer
	modelURL string
	redis    *process
	agents   []*process
	bus      *bus.Bus
	client   *client.Client
}

// deploy starts the real programs with their defaults, and returns once a turn has been answered.
func (r *rig) deploy(ctx context.Context, l layout) (s *skillbus, err error) {
	s = &skillbus{rig: r, servers: r.startNATS(ctx, max(l.nodes, 1), l.sync), modelURL: r.stub(ctx, "model", l.modelDelay) + "/v1"}
	var urls []string
	for _, server := range s.servers {
		urls = append(urls, server.url)
	}
	natsURL, redis := strings.Join(urls, ","), r.address()
	s.redis = r.start("redis", "redis-server", "--bind", "127.0.0.1", "--port", port(redis), "--save", "")
	r.env = append(r.env, "NATS_URL="+natsURL, "REDIS_URL=redis://"+redis, "LLM_BASE_URL="+s.modelURL, "LLM_MODEL=scripted")
	if len(l.skills) > 0 {
		r.env = append(r.env, "BACKEND_URL="+r.stub(ctx, "backend", 0))
	}
	if s.bus, err = bus.Connect(ctx, bus.Options{URL: natsURL, Name: driver, Log: slog.New(slog.DiscardHandler)}); err != nil {
		return nil, err
	}
	r.onClose(s.bus.Close)
	if s.client, err = client.New(s.bus.Conn); err != nil {
		return nil, err
	}
	r.onClose(s.client.Close)
	if err := s.startSkills(ctx, max(l.skillWorkers, 1), append(l.skills, "../skills/calculate")); err != nil {
		return nil, err
	}
	return s, s.startAgents(ctx, max(l.agents, 1))
}

func (s *skillbus) startWorker(program string, args ...string) *process {
	pprof := ""
	if s.Profiles != "" {
		pprof = s.address()
		args = append(args, "--metrics", pprof)
	}
	p := s.start(program, program, args...)
	p.pprof = pprof
	return p
}

// startSkills returns once the catalog stands still, with all workers on every skill.
func (s *skillbus) startSkills(ctx context.Context, workers int, paths []string) error {
	var args []string
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		args = append(args, "--skills", path)
	}
	for range workers {
		s.startWorker("skill-worker", args...)
	}
	known := 0
	return eventually(ctx, func(ctx context.Context) error {
		var skills []inspect.Skill
		out, err := output(s.command(ctx, "skillbus", "skills", "list", "--json"))
		if err != nil {
			return err
		}
		if err := json.Unmarshal(out, &skills); err != nil {
			return err
		}
		for _, skill := range skills {
			if skill.Workers < workers {
				return fmt.Errorf("%s has %d of %d workers", skill.Name, skill.Workers, workers)
			}
		}
		if len(skills) < len(paths) || len(skills) != known {
			known = len(skills)
			return fmt.Errorf("only %d skills are listed", known)
		}
		return nil
	})
}

// startAgents replaces the agent workers with n that hold nothing in memory.
func (s *skillbus) startAgents(ctx context.Context, n int) error {
	for _, p := range s.agents {
		p.stop()
	}
	s.agents = make([]*process, n)
	for i := range s.agents {
		s.agents[i] = s.startWorker("agent-worker")
	}
	return eventually(ctx, func(ctx context.Context) error { return s.standard(ctx, newTurn()) })
}

func (s *skillbus) session(t *turn) client.Session { return s.client.Session(app, t.session) }

// ask returns the text of a reply that is ok.
func (s *skillbus) ask(ctx context.Context, t *turn, message string, with ...client.Option) (string, error) {
	reply, err := s.session(t).Ask(ctx, event.Request{Message: message}, with...)
	if err != nil {
		return "", err
	}
	return reply.Text, wantStatus(reply, event.OK)
}

func wantStatus(reply event.Event, want event.Status) error {
	if reply.Status != want {
		return fmt.Errorf("the reply's status is %q, not %q (error %v)", reply.Status, want, reply.Error)
	}
	return nil
}

func (s *skillbus) standard(ctx context.Context, t *turn) error {
	return t.checkStandard(s.ask(ctx, t, t.standard()))
}
