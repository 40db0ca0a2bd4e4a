// Package gateway is skillbus over HTTP: REST, event streams, OpenAI's chat completions and
// webhooks. It keeps nothing of its own, so any number may run. docs/gateway.md is its manual.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
)

// AdminPath is where Options.Admin is mounted.
const AdminPath = "/admin/"

const (
	// transferTime is how long a caller has to send a request, or to take one write.
	transferTime = 30 * time.Second
	// drainTime is how long requests under way get to finish after a stop.
	drainTime = 20 * time.Second
)

// Options describe a gateway.
type Options struct {
	Bus *bus.Bus
	// Config comes from [config.LoadGateway].
	Config *config.Config
	// Listener comes from [Listen]. Run closes it.
	Listener net.Listener
	// Admin serves the paths under AdminPath, which it sees in full, to operators alone. [Operator] says who calls.
	Admin http.Handler
	// Pages serves every path outside /v1/ and AdminPath, with no key.
	Pages http.Handler
	// Observe, if set, wraps the handler of every path.
	Observe func(http.Handler) http.Handler
	// Ready is called once the gateway serves.
	Ready func()
}

type gateway struct {
	Options
	client *client.Client
	keys   *keyring
	limits *limits
	runs   runs
	// stopping ends when the gateway is told to stop, and drained when requests have had their time.
	stopping, drained context.Context
}

// Listen opens the gateway's port. With no keys, a bare :PORT means loopback and any other host is refused.
func Listen(address string, c *config.Config) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("the gateway's address must be like 127.0.0.1:8080 or :8080: %w", err)
	}
	if c.Gateway.Open() {
		if host = cmp.Or(host, "127.0.0.1"); !loopback(host) {
			return nil, fmt.Errorf("with no keys the gateway listens on loopback only, not on %s; "+
				"add gateway.operators or gateway.apps to skillbus.yaml", address)
		}
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// Run serves until ctx ends, and then lets the requests under way finish.
func Run(ctx context.Context, o Options) (err error) {
	defer o.Listener.Close()
	parts, ctx := errgroup.WithContext(ctx)
	drained, endDrain := context.WithCancel(context.WithoutCancel(ctx))
	defer endDrain()
	g := &gateway{Options: o, limits: newLimits(), stopping: ctx, drained: drained}
	if g.keys, err = newKeyring(&o.Config.Gateway); err != nil {
		return err
	}
	if g.client, err = client.New(o.Bus.Conn); err != nil {
		return err
	}
	defer g.client.Close()
	g.runs = declareRuns(o.Bus)
	hooks, err := g.webhooks()
	if err != nil {
		return err
	}
	if err := g.prepare(ctx, hooks); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	for _, h := range hooks {
		parts.Go(func() error { return h.run(ctx) })
	}

	handler := g.handler()
	if o.Observe != nil {
		handler = o.Observe(handler)
	}
	server := &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(o.Bus.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: transferTime / 3, ReadTimeout: transferTime, WriteTimeout: 2 * transferTime,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10}
	parts.Go(func() error {
		if err := server.Serve(o.Listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	if o.Ready != nil {
		o.Ready()
	}

	<-ctx.Done()
	defer time.AfterFunc(drainTime, endDrain).Stop()
	lastWords, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime+time.Second)
	defer cancel()
	if server.Shutdown(lastWords) != nil {
		_ = server.Close() // only callers that have stalled are left
	}
	return parts.Wait()
}

// prepare creates what the gateway keeps in NATS. The webhooks come before any request, so that they miss none.
func (g *gateway) prepare(ctx context.Context, hooks []*webhook) error {
	for _, h := range hooks {
		if err := h.prepare(ctx); err != nil {
			return err
		}
	}
	return g.Bus.Ensure(ctx, g.runs.Stream)
}

// until returns a context that also ends with other.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() { stop(); cancel() }
}
