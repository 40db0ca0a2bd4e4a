package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/inspect"
)

const (
	app            = "bench"
	calculateSkill = "../skills/calculate"
)

// layout says how skillbus is deployed. The zero value is one of everything, with no sync.
type layout struct {
	sync                        bool
	nodes, agents, skillWorkers int
	modelDelay                  time.Duration
	// skills are paths of one skill each, beside the shipped calculate.
	skills []string
	// traced runs NATS under strace.
	traced bool
}

// skillbus is a running deployment, with a caller's connection to it.
type skillbus struct {
	*rig
	servers  []natsServer
	versions int // of skills
	redis    *process
	agents   []*process
	bus      *bus.Bus
	client   *client.Client
}

// onSkillbus is a trial that begins with a deployment.
func (b *bench) onSkillbus(ctx context.Context, table, name string, l layout, run func(context.Context, *skillbus) error) {
	b.trial(ctx, table, name, func(ctx context.Context, r *rig) error {
		s, err := r.deploy(ctx, l)
		if err != nil {
			return err
		}
		return run(ctx, s)
	})
}

// deploy starts the real programs with their defaults, and returns once a turn has been answered.
func (r *rig) deploy(ctx context.Context, l layout) (s *skillbus, err error) {
	s = &skillbus{rig: r, servers: r.startNATS(ctx, l)}
	var urls []string
	for _, server := range s.servers {
		urls = append(urls, server.url)
	}
	natsURL, redis := strings.Join(urls, ","), r.address()
	s.redis = r.start("redis", "redis-server", "--bind", "127.0.0.1", "--port", port(redis), "--save", "")
	r.env = append(r.env, "NATS_URL="+natsURL, "REDIS_URL=redis://"+redis, "LLM_BASE_URL="+r.stub(ctx, "model", l.modelDelay)+"/v1", "LLM_MODEL=scripted")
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
	if err := s.addSkills(ctx, max(l.skillWorkers, 1), len(l.skills)+1, append(l.skills, calculateSkill)...); err != nil {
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

// addSkills starts skill workers, and returns once they all serve the number of versions that paths hold.
func (s *skillbus) addSkills(ctx context.Context, workers, versions int, paths ...string) error {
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
	s.versions += versions
	return eventually(ctx, func(ctx context.Context) error {
		var listed []inspect.Skill
		if err := s.cli(ctx, &listed, "skills", "list"); err != nil {
			return err
		}
		if listed = slices.DeleteFunc(listed, func(v inspect.Skill) bool { return v.Workers < workers }); len(listed) < s.versions {
			return fmt.Errorf("only %d of %d skills are served", len(listed), s.versions)
		}
		return nil
	})
}

// cli runs the skillbus command, and decodes what it prints.
func (s *skillbus) cli(ctx context.Context, into any, args ...string) error {
	out, err := output(s.command(ctx, "skillbus", append(args, "--json")...))
	if err != nil {
		return err
	}
	return json.Unmarshal(out, into)
}

// startAgents replaces the agent workers with n that hold nothing in memory.
func (s *skillbus) startAgents(ctx context.Context, n int) error {
	for _, p := range s.agents {
		p.finish()
	}
	s.agents = make([]*process, n)
	for i := range s.agents {
		s.agents[i] = s.startWorker("agent-worker")
	}
	return work(s.standard).await(ctx)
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
	switch {
	case reply.Status == want:
		return nil
	case reply.Error != nil:
		return reply.Error
	}
	return fmt.Errorf("the reply's status is %q, not %q", reply.Status, want)
}

func (s *skillbus) standard(ctx context.Context, t *turn) error {
	return t.checkStandard(s.ask(ctx, t, t.standard()))
}
