// Package cli is the skillbus command. A command is a file here and a field of root.
// Its Run method may take a context.Context, the *launch.Console and the *root.
package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

const description = `Runs skillbus on one machine, talks to it, and shows what it is doing.

Examples:

	skillbus dev --ask "What is 500 * 4?"
	skillbus dev --skills ./skills
	skillbus chat
	skillbus sessions list
	NATS_URL=nats://nats:4222 skillbus skills list --json`

type root struct {
	Skills skillsCommand `cmd:"" help:"Look at the skills."`

	launch.Common
}

// Program returns the command line.
func Program() launch.Program {
	return launch.Program{Name: "skillbus", Description: description, Commands: &root{}}
}

// remote is a connection to a deployment.
type remote struct {
	inspect.Inspector
	client *client.Client
}

// connect reaches the deployment that the settings name. The caller closes it.
func (r *root) connect(ctx context.Context, console *launch.Console) (*remote, error) {
	return connect(ctx, r.Bus("skillbus", r.logger(console)))
}

// logger writes for a person at a terminal.
func (r *root) logger(console *launch.Console) *slog.Logger {
	return slog.New(slog.NewTextHandler(console.Err, &slog.HandlerOptions{Level: r.LogLevel}))
}

func connect(ctx context.Context, o bus.Options) (_ *remote, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	r := &remote{}
	if r.Bus, err = bus.Connect(ctx, o); err != nil {
		if o.URL == "" {
			err = fmt.Errorf("%w\nStart `skillbus dev`, or set NATS_URL", err)
		}
		return nil, err
	}
	if r.Catalog, err = catalog.Open(ctx, r.Bus); err != nil {
		r.Bus.Close()
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	if r.client, err = client.New(r.Bus.Conn); err != nil {
		r.Catalog.Close()
		r.Bus.Close()
		return nil, err
	}
	return r, nil
}

func (r *remote) close() {
	r.client.Close()
	r.Catalog.Close()
	r.Bus.Close()
}
