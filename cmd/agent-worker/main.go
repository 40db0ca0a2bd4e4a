// Command agent-worker runs turns: it reads requests, asks the model, and sends calls to skill workers.
package main

import (
	"context"
	"os"

	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/telemetry"
)

const description = `Runs turns: reads requests from NATS, asks the model, and sends its calls to skill workers. Any number may run.

Settings come from flags, then the environment, then .env. The model is LLM_BASE_URL, LLM_MODEL and LLM_API_KEY, or those in skillbus.yaml.

Examples:

  LLM_BASE_URL=http://localhost:11434/v1 LLM_MODEL=qwen3 agent-worker
  agent-worker --config shop.yaml --nats-url nats://nats:4222`

type command struct {
	launch.Common
	launch.Monitored
	Config           string `env:"SKILLBUS_CONFIG" placeholder:"FILE" help:"Models, agents and apps (default: skillbus.yaml, if there is one)."`
	RedisURL         string `name:"redis-url" env:"REDIS_URL" placeholder:"URL" help:"Where snapshots go (default: redis://127.0.0.1:6379)."`
	Concurrency      uint   `env:"SKILLBUS_CONCURRENCY" placeholder:"N" help:"Chat turns in hand at once (default: 5000)."`
	BatchConcurrency uint   `env:"SKILLBUS_BATCH_CONCURRENCY" placeholder:"N" help:"Batch turns in hand at once (default: 64)."`
}

func (c *command) Run(ctx context.Context, console *launch.Console) error {
	settings, err := config.Load(c.Config, os.Getenv)
	if err != nil {
		return err
	}
	if err := settings.NeedModels(); err != nil {
		return err
	}
	return c.Serve(ctx, c.Bus("agent-worker", c.Logger(console.Err)), func(b *bus.Bus, monitor *telemetry.Telemetry) error {
		return agent.Run(ctx, agent.Options{Bus: b, Config: settings, RedisURL: c.RedisURL, Telemetry: monitor, Ready: monitor.Ready,
			Concurrency: int(c.Concurrency), BatchConcurrency: int(c.BatchConcurrency)})
	})
}

func main() {
	launch.Program{Name: "agent-worker", Description: description, Commands: &command{}}.Main()
}
