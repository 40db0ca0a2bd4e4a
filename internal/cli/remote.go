package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

// remote is a connection to a deployment.
type remote struct {
	inspect.Inspector
	client *client.Client
}

// connect reaches the deployment that the settings name, and reads its catalog. The caller closes it.
func (r *root) connect(ctx context.Context, console *launch.Console) (*remote, error) {
	deployment, err := dial(ctx, r.Bus("skillbus", r.logger(console)))
	if err != nil {
		return nil, err
	}
	if deployment.Catalog, err = openCatalog(ctx, deployment.Bus); err != nil {
		deployment.close()
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	return deployment, nil
}

// openCatalog waits out a short outage, but not what waiting cannot cure.
func openCatalog(ctx context.Context, b *bus.Bus) (*catalog.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	asking, answered := context.WithTimeout(ctx, time.Second)
	defer answered()
	if _, err := b.JS.AccountInfo(asking); inspect.LacksJetStream(err) {
		return nil, errors.New("this NATS user has no JetStream; connect as an operator, since an app's account serves only ask and batch, " +
			"or start nats-server with -js")
	}
	return catalog.Open(ctx, b)
}

// dial leaves the catalog out, which an app's own NATS account may not read.
func dial(ctx context.Context, o bus.Options) (*remote, error) {
	b, err := bus.Connect(ctx, o)
	if o.URL == "" && errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("no NATS is at %s; start `skillbus dev`, or set NATS_URL", nats.DefaultURL)
	}
	if err != nil {
		return nil, err
	}
	c, err := client.New(b.Conn)
	if err != nil {
		b.Close()
		return nil, err
	}
	return &remote{inspect.Inspector{Bus: b}, c}, nil
}

func (r *remote) close() {
	r.client.Close()
	if r.Catalog != nil {
		r.Catalog.Close()
	}
	r.Bus.Close()
}

func (r *remote) session(p inspect.Place) client.Session { return r.client.Session(p.App, p.Session) }

const noAgent = "no agent worker is alive"

func (r *remote) agentless() bool { return len(r.Catalog.View().Agents) == 0 }

// patience is the flag of commands that wait to see their message take effect.
type patience struct {
	Wait time.Duration `default:"30s" help:"How long to wait for it to take effect."`
}

// await gives wait that long, and explains a wait that runs out.
func (p patience) await(ctx context.Context, r *remote, what string, wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.Wait)
	defer cancel()
	switch err := wait(ctx); {
	case err == nil || ctx.Err() == nil:
		return err
	case r.agentless():
		return fmt.Errorf("the %s is stored, but %s to act on it", what, noAgent)
	}
	return fmt.Errorf("the %s is stored, but has not taken effect yet", what)
}

// poll asks done, ever less often, until it says yes.
func poll(ctx context.Context, done func(context.Context) (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
