package cli

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/dev"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/telemetry"
)

type devCommand struct {
	Ask      *string  `placeholder:"TEXT" help:"Answer this once, and exit."`
	Skills   []string `sep:"none" placeholder:"PATH" help:"One skill's folder, or a folder of them, reloaded on edits. Repeatable."`
	Data     string   `default:".skillbus" placeholder:"DIR" help:"Where sessions are kept (default: ./.skillbus)."`
	Port     int      `default:"4222" help:"The port of the embedded NATS, on loopback. 0 picks a free one, as --ask does."`
	HTTP     string   `name:"http" placeholder:"ADDR" help:"The gateway's address, or off (default: 127.0.0.1:8080, or a free port if that is taken; off with --ask)."`
	Config   string   `env:"SKILLBUS_CONFIG" placeholder:"FILE" help:"The models, agents and apps (default: ./skillbus.yaml if there is one)."`
	RedisURL string   `name:"redis-url" env:"REDIS_URL" placeholder:"URL" help:"A Redis to use in place of the embedded one."`
	consoleFlags

	launch.Monitored
	monitor *telemetry.Telemetry
}

func (*devCommand) Help() string {
	return `Starts NATS and Redis, unless NATS_URL and REDIS_URL name others, both workers and the gateway.
LLM_BASE_URL, LLM_MODEL and LLM_API_KEY name the model.

Examples:

	skillbus dev --ask "What is 500 * 4?"
	skillbus dev --skills ./skills
	LLM_BASE_URL=http://localhost:11434/v1 LLM_MODEL=qwen3 skillbus dev`
}

const standInNotice = "No model is set, so a rule-based stand-in answers. Set LLM_BASE_URL and LLM_MODEL for a real one."

func (c *devCommand) Run(ctx context.Context, console *launch.Console, root *root) (err error) {
	if c.monitor, err = c.Monitor(ctx, "dev", root.logger(console)); err != nil {
		return err
	}
	defer c.monitor.Close()
	if c.Ask != nil {
		return c.answer(ctx, console, root)
	}
	d, err := c.start(ctx, console, root)
	if ctx.Err() != nil && err != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer d.Close()
	c.monitor.Ready()
	c.greet(console, root, d)
	return d.Wait(ctx)
}

func (c *devCommand) start(ctx context.Context, console *launch.Console, root *root) (*dev.Deployment, error) {
	policy, err := c.policy()
	if err != nil {
		return nil, err
	}
	d, err := dev.Start(ctx, dev.Options{NATS: root.Bus("skillbus dev", root.logger(console)), RedisURL: c.RedisURL,
		Data: c.Data, Port: c.Port, Config: c.Config, Skills: c.Skills, HTTP: c.addresses(), Console: policy, Telemetry: c.monitor})
	if err == nil && d.StandIn {
		fmt.Fprintln(console.Err, standInNotice)
	}
	return d, err
}

// addresses are those to try for the gateway.
func (c *devCommand) addresses() []string {
	switch {
	case c.Ask != nil || c.HTTP == "off":
		return nil
	case c.HTTP == "":
		return []string{defaultHTTP, "127.0.0.1:0"}
	}
	return []string{c.HTTP}
}

func (c *devCommand) answer(ctx context.Context, console *launch.Console, root *root) error {
	asking := askCommand{Message: []string{*c.Ask}}
	request, err := asking.build(console)
	if err != nil {
		return err
	}
	if c.Port = 0; root.LogLevel == slog.LevelInfo {
		root.LogLevel = slog.LevelWarn
	}
	d, err := c.start(ctx, console, root)
	if err != nil {
		return err
	}
	defer d.Close()
	r, err := dial(ctx, d.NATS)
	if err != nil {
		return err
	}
	defer r.close()
	asking.App, asking.alone = appOf(d), root.NATSURL == ""
	return asking.ask(ctx, console, r, request)
}

// appOf names an app that the configuration lets in.
func appOf(d *dev.Deployment) string {
	if _, listed := d.Config.Apps[defaultApp]; listed || len(d.Config.Apps) == 0 {
		return defaultApp
	}
	return slices.Min(slices.Collect(maps.Keys(d.Config.Apps)))
}

func (c *devCommand) greet(console *launch.Console, root *root, d *dev.Deployment) {
	where, setting := "on the NATS at NATS_URL", ""
	if root.NATSURL == "" {
		where = fmt.Sprintf("on %s, with its data in %s", d.NATS.URL, c.Data)
		if d.NATS.URL != nats.DefaultURL {
			setting = "  export NATS_URL=" + d.NATS.URL + "\n"
		}
	}
	app, flag := appOf(d), ""
	if app != defaultApp {
		flag = " --app " + app
	}
	fmt.Fprintf(console.Out, "skillbus is running %s. Ctrl-C stops it.\n", where)
	if d.URL != "" {
		fmt.Fprintf(console.Out, "Open the console at %s in a browser.\n", d.URL)
		fmt.Fprintf(console.Out, "The gateway is at %s; OpenAI clients take %[1]s/v1 and the model default.\n", d.URL)
	}
	fmt.Fprintf(console.Out, `In another terminal:

%s  skillbus chat%s
  skillbus ask%[2]s "What is 500 * 4?"
  nats request skillbus.ask.%s.s1 "What is 500 * 4?"
  skillbus sessions list

`, setting, flag, app)
}
