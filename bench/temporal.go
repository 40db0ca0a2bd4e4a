package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/skillbus/skillbus/internal/model/chat"
)

var temporalSettings = []string{
	"frontend.rps=1000000", "history.rps=1000000", "matching.rps=1000000",
	"frontend.persistenceMaxQPS=1000000", "history.persistenceMaxQPS=1000000", "matching.persistenceMaxQPS=1000000",
	"frontend.namespaceRPS=1000000", "frontend.namespaceCount=1000000",
	"history.transferProcessorMaxPollRPS=1000000", "history.timerProcessorMaxPollRPS=1000000", "history.visibilityProcessorMaxPollRPS=1000000",
	"system.enableEagerWorkflowStart=true", "system.enableActivityEagerExecution=true",
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
}

// startTemporal runs the turn as an eagerly started workflow, with the model calls as local
// activities and the tools as activities on a task queue of their own.
func startTemporal(ctx context.Context, r *rig, s setting) (work, error) {
	c, err := r.dialTemporal(ctx, s.sync)
	if err != nil {
		return nil, err
	}
	const slots = 10_000
	pollers := worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{})
	options := worker.Options{
		WorkflowTaskPollerBehavior: pollers, ActivityTaskPollerBehavior: pollers,
		MaxConcurrentWorkflowTaskExecutionSize: slots, MaxConcurrentActivityExecutionSize: slots, MaxConcurrentLocalActivityExecutionSize: slots,
	}
	agents := worker.New(c, "agents", options)
	agents.RegisterWorkflowWithOptions(temporalTurn, workflow.RegisterOptions{Name: "turn"})
	agents.RegisterActivityWithOptions(r.startModel(ctx).next, activity.RegisterOptions{Name: "model"})
	options.DisableWorkflowWorker = true
	tools := worker.New(c, "tools", options)
	tools.RegisterActivityWithOptions(calculate, activity.RegisterOptions{Name: "calculate"})
	for _, w := range []worker.Worker{agents, tools} {
		if err := w.Start(); err != nil {
			return nil, err
		}
		r.onClose(w.Stop)
	}
	return func(ctx context.Context, t *turn) error {
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: t.session, TaskQueue: "agents", EnableEagerStart: true}, "turn", t.standard())
		if err != nil {
			return err
		}
		var reply string
		err = run.Get(ctx, &reply)
		return t.checkStandard(reply, err)
	}, nil
}

func temporalTurn(ctx workflow.Context, user string) (string, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute, TaskQueue: "tools"})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute})
	return steps{
		model: func(history []chat.Message) (answer chat.Message, err error) {
			err = workflow.ExecuteLocalActivity(ctx, "model", history).Get(ctx, &answer)
			return answer, err
		},
		tool: func(arguments string) (func() (string, error), error) {
			future := workflow.ExecuteActivity(ctx, "calculate", arguments)
			return func() (result string, err error) {
				err = future.Get(ctx, &result)
				return result, err
			}, nil
		},
	}.reply(user)
}

func (r *rig) dialTemporal(ctx context.Context, sync bool) (c client.Client, err error) {
	program, err := r.find(ctx, r.Temporal, "go.temporal.io/sdk")
	if err != nil {
		return nil, err
	}
	address, synchronous := r.address(), "OFF"
	if sync {
		synchronous = "FULL"
	}
	args := []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port(address), "--log-level", "error",
		"--db-filename", filepath.Join(r.dir, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=" + synchronous}
	for _, setting := range temporalSettings {
		args = append(args, "--dynamic-config-value", setting)
	}
	r.start("temporal", program, args...)
	err = eventually(ctx, func(ctx context.Context) (err error) {
		c, err = client.DialContext(ctx, client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(warnings(ctx)))})
		return err
	})
	if err == nil {
		r.onClose(c.Close)
	}
	return c, err
}
