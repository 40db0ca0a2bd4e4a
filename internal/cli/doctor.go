package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/skillbus/skillbus/internal/doctor"
	"github.com/skillbus/skillbus/internal/launch"
)

type doctorCommand struct {
	Config    string        `env:"SKILLBUS_CONFIG" placeholder:"FILE" help:"The models to check (default: ./skillbus.yaml if there is one)."`
	RedisURL  string        `name:"redis-url" env:"REDIS_URL" placeholder:"URL" help:"The agent workers' Redis (default: redis://127.0.0.1:6379)."`
	ModelWait time.Duration `default:"60s" help:"How long a model has to answer."`
	format
}

func (*doctorCommand) Help() string {
	return `Run it with an agent worker's settings. It sends each model one short request, and exits with 1 if a check fails.

Examples:

	skillbus doctor
	skillbus doctor --config shop.yaml --json`
}

func (c *doctorCommand) Run(ctx context.Context, console *launch.Console, root *root) (err error) {
	findings := doctor.Examine(ctx, doctor.Options{NATS: root.Bus("skillbus doctor", nil), RedisURL: c.RedisURL,
		Config: c.Config, Getenv: os.Getenv, ModelWait: c.ModelWait})
	if c.JSON {
		err = printJSON(console.Out, findings)
	} else {
		w := tabwriter.NewWriter(console.Out, 0, 0, 2, ' ', 0)
		for _, f := range findings {
			fmt.Fprintf(w, "%s\t%s\t%s\n", f.Status, oneLine(f.Check), oneLine(f.Detail))
			if f.Fix != "" {
				fmt.Fprintf(w, "\t\tFix: %s\n", oneLine(f.Fix))
			}
		}
		err = w.Flush()
	}
	if err == nil && !doctor.Healthy(findings) {
		return launch.ErrReported
	}
	return err
}
