// Package dev runs all of skillbus in one process, on real servers that it starts itself.
package dev

import (
	"cmp"
	"context"
	"os"

	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/console"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/dev/inprocess"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/skills"
)

// Options say what to run. NATS and Redis are embedded unless they have a URL.
type Options struct {
	NATS     bus.Options
	RedisURL string
	// Data is the folder of the embedded NATS, and Port its port; 0 picks a free one.
	Data string
	Port int
	// Config is the path of skillbus.yaml, or "" for the working folder's.
	Config string
	// Skills are served beside those that ship with skillbus, and reloaded when they change.
	Skills []string
	// HTTP lists addresses, of which the gateway takes the first that is free. With none there is no gateway.
	HTTP []string
	// Console is what the skills made in the console may use.
	Console made.Policy
	// Telemetry, which may be nil, reports on all the parts.
	Telemetry *telemetry.Telemetry
}

// Deployment is a running skillbus.
type Deployment struct {
	// NATS reaches it.
	NATS   bus.Options
	Config *config.Config
	// URL is the gateway's, or "".
	URL string
	// StandIn is set if rules answer in place of a model.
	StandIn bool

	parts *inprocess.Parts
}

// Start returns once requests are answered. ctx bounds only the start; the caller must Close.
func Start(ctx context.Context, o Options) (_ *Deployment, err error) {
	d := &Deployment{NATS: o.NATS, parts: inprocess.New()}
	monitor := cmp.Or(o.Telemetry, &telemetry.Telemetry{})
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if d.Config, err = config.Load(o.Config, os.Getenv); err != nil {
		return nil, err
	}
	if d.StandIn, err = d.parts.StandIn(d.Config); err != nil {
		return nil, err
	}
	front, err := d.listen(o)
	if err != nil {
		return nil, err
	}
	embedded := o.NATS.URL == ""
	if embedded {
		if err := d.startNATS(o.Data, o.Port); err != nil {
			return nil, err
		}
	}
	if o.RedisURL == "" {
		if o.RedisURL, err = d.parts.Redis(); err != nil {
			return nil, err
		}
	}
	b, err := bus.Connect(ctx, d.NATS)
	if err != nil {
		return nil, err
	}
	d.parts.OnClose(b.Close)
	if embedded {
		if err := forgetWorkers(ctx, b); err != nil {
			return nil, err
		}
	}
	// The skills come first, so that turns left from the last run find them.
	err = d.parts.Run(ctx, func(ctx context.Context, ready func()) error {
		return executor.Run(ctx, d.NATS, executor.Options{Watch: len(o.Skills) > 0, Ready: ready, Observer: monitor, Sources: executor.Sources{
			Paths: o.Skills, FS: skills.FS, Builtins: skills.Builtins(os.Getenv), Private: []string{o.Data, o.Config}}})
	})
	if err == nil && embedded {
		err = d.forgetSkills(ctx, b, o)
	}
	if err != nil {
		return nil, err
	}
	err = d.parts.Run(ctx, func(ctx context.Context, ready func()) error {
		return agent.Run(ctx, agent.Options{Bus: b, Config: d.Config, RedisURL: o.RedisURL, Telemetry: monitor, Ready: ready})
	})
	if err != nil || front.Listener == nil {
		return d, err
	}
	return d, d.parts.Run(ctx, func(ctx context.Context, ready func()) error {
		front.Bus, front.Ready, front.Observe = b, ready, monitor.Gateway
		return console.Run(ctx, front, d.NATS, o.Console)
	})
}

// listen readies the gateway before anything starts, so that a mistake in its settings shows at once.
func (d *Deployment) listen(o Options) (g gateway.Options, err error) {
	if len(o.HTTP) == 0 {
		return g, nil
	}
	if g.Config, err = config.LoadGateway(o.Config, os.Getenv); err != nil {
		return g, err
	}
	for _, address := range o.HTTP {
		if g.Listener, err = gateway.Listen(address, g.Config); err == nil {
			d.URL = "http://" + g.Listener.Addr().String()
			d.parts.OnClose(func() { g.Listener.Close() })
			break
		}
	}
	return g, err
}

// Wait returns nil when ctx ends, or else the error that stopped a worker.
func (d *Deployment) Wait(ctx context.Context) error { return d.parts.Wait(ctx) }

// Close stops the workers and then the servers.
func (d *Deployment) Close() { d.parts.Close() }
