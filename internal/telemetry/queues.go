package telemetry

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
)

// Queue is the state of one queue.
type Queue struct {
	// Name is inbox, batch, results, timers or calls. Only the last has a Skill and a Version.
	Name, Skill, Version string
	// Pending messages wait for a worker, and Held ones have one. Pulls are workers' waits for a message.
	Pending, Held, Pulls int
}

// Queues lists those that exist, with a few round trips however many skills there are.
func Queues(ctx context.Context, b *bus.Bus, view *catalog.View) (queues []Queue, err error) {
	add := func(q Queue, info *jetstream.ConsumerInfo) {
		q.Pending, q.Held, q.Pulls = int(info.NumPending), info.NumAckPending, info.NumWaiting
		queues = append(queues, q)
	}
	for name, stream := range map[string]*bus.Stream{"inbox": b.Inbox, "batch": b.Batches, "results": b.Results, "timers": b.Timers} {
		if info, err := stream.Consumer(ctx, bus.AgentConsumer); err == nil {
			add(Queue{Name: name}, info)
		} else if !bus.Missing(err) {
			return nil, err
		}
	}

	byConsumer := map[string]Queue{}
	expect := func(skill, version string) {
		byConsumer[bus.CallConsumer(skill, version)] = Queue{Name: "calls", Skill: skill, Version: version}
	}
	expect(wire.ModelPrompt, wire.ModelPromptVersion)
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			expect(v.Name, v.Version)
		}
	}
	calls, err := b.Calls.Open(ctx)
	if bus.Missing(err) {
		return queues, nil
	} else if err != nil {
		return nil, err
	}
	consumers := calls.ListConsumers(ctx)
	for info := range consumers.Info() {
		if q, found := byConsumer[info.Name]; found {
			add(q, info)
		}
	}
	return queues, consumers.Err()
}
