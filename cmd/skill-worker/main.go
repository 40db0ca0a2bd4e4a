// Command skill-worker runs skills for skillbus. It needs only NATS.
package main

import (
	"context"
	"os"
	"time"

	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/skills"
)

const description = `Runs skills for skillbus. Start as many as you like, in any order; each needs only NATS.

Examples:

	skill-worker --skills ./skills
	skill-worker --skills ./refund_order --skills ./lookup_order
	NATS_URL=nats://nats:4222 skill-worker --skills ./skills --watch`

type command struct {
	Skills []string      `required:"" sep:"none" placeholder:"PATH" help:"One skill's folder, or a folder of them. Repeatable."`
	Watch  bool          `help:"Reload a skill when its files change. A broken edit keeps the old one."`
	Drain  time.Duration `default:"20s" help:"How long calls that are not safe to repeat may go on after SIGTERM."`

	launch.Common
	launch.Monitored
}

func (c *command) Run(ctx context.Context, console *launch.Console) error {
	log := c.Logger(console.Err)
	monitor, err := c.Monitor(ctx, "skill-worker", log)
	if err != nil {
		return err
	}
	defer monitor.Close()
	return executor.Run(ctx, c.Bus("skill-worker", log), executor.Options{
		Sources:  executor.Sources{Paths: c.Skills, Builtins: skills.Builtins(os.Getenv)},
		Watch:    c.Watch,
		Drain:    c.Drain,
		Ready:    monitor.Ready,
		Observer: monitor,
	})
}

func main() {
	launch.Program{Name: "skill-worker", Description: description, Commands: &command{}}.Main()
}
