package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	web "github.com/skillbus/skillbus/internal/console"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/telemetry"
)

const defaultHTTP = "127.0.0.1:8080"

type gatewayCommand struct {
	HTTP   string `name:"http" env:"SKILLBUS_HTTP" placeholder:"ADDR" help:"Where to listen (default: 127.0.0.1:8080). With no keys, only loopback will do."`
	Config string `env:"SKILLBUS_CONFIG" placeholder:"FILE" help:"Keys, webhooks, agents and apps (default: ./skillbus.yaml if there is one)."`

	consoleFlags
	launch.Monitored
}

func (*gatewayCommand) Help() string {
	return `Serves the console, REST, event streams and OpenAI's chat completions, and sends webhooks. It needs only NATS, and any number may run.

Examples:

	skillbus gateway
	skillbus gateway --http :8080 --config shop.yaml
	curl localhost:8080/v1/apps/shop/sessions/s1/requests -d "What is 500 * 4?"`
}

func (c *gatewayCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	settings, err := config.LoadGateway(c.Config, os.Getenv)
	if err != nil {
		return err
	}
	policy, err := c.policy()
	if err != nil {
		return err
	}
	listener, err := gateway.Listen(cmp.Or(c.HTTP, defaultHTTP), settings)
	if err != nil {
		return err
	}
	defer listener.Close()
	options := root.Bus("gateway", root.Logger(console.Err))
	options.Wait = true // for the connections of skills made in the console
	return c.Serve(ctx, options, func(b *bus.Bus, monitor *telemetry.Telemetry) error {
		return web.Run(ctx, gateway.Options{Bus: b, Config: settings, Listener: listener, Observe: monitor.Gateway, Ready: func() {
			monitor.Ready()
			b.Log.Info("the gateway is ready", "url", "http://"+listener.Addr().String(), "keys", !settings.Gateway.Open())
		}}, options, policy)
	})
}
