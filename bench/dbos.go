package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/skillbus/skillbus/internal/model/chat"
)

// startDBOS runs the turn as a workflow in the caller's process, with the tools as parallel steps.
func startDBOS(ctx context.Context, r *rig, s setting) (work, error) {
	root, err := r.newDBOS(ctx, s.sync)
	if err != nil {
		return nil, err
	}
	m := r.startModel(ctx)
	workflow := func(ctx dbos.Context, user string) (string, error) {
		return steps{model: dbosModel(ctx, m), tool: func(arguments string) (func() (string, error), error) {
			step, err := dbos.Go(ctx, func(ctx context.Context) (string, error) { return calculate(ctx, arguments) }, dbos.WithStepName("calculate"))
			return func() (string, error) {
				outcome := <-step
				return outcome.Result, outcome.Err
			}, err
		}}.reply(user)
	}
	dbos.RegisterWorkflow(root, workflow, dbos.WithWorkflowName("turn"))
	return func(_ context.Context, t *turn) error {
		handle, err := dbos.RunWorkflow(root, workflow, t.standard(), dbos.WithWorkflowID(t.session))
		if err != nil {
			return err
		}
		return t.checkStandard(handle.GetResult())
	}, dbos.Launch(root)
}

// startDBOSQueue enqueues the turn and each tool call, so that other workers could take them.
func startDBOSQueue(ctx context.Context, r *rig, s setting) (work, error) {
	root, err := r.newDBOS(ctx, s.sync)
	if err != nil {
		return nil, err
	}
	m := r.startModel(ctx)
	// Every waiter polls for itself, so the best interval grows with their number.
	interval := max(time.Duration(s.callers)*time.Millisecond/2, time.Millisecond)
	dequeue, await := dbos.WithQueueBasePollingInterval(interval), dbos.WithHandlePollingInterval(interval)

	var turnQueue, toolQueue dbos.Queue
	tool := func(ctx dbos.Context, arguments string) (string, error) { return calculate(ctx, arguments) }
	workflow := func(ctx dbos.Context, user string) (string, error) {
		return steps{model: dbosModel(ctx, m), tool: func(arguments string) (func() (string, error), error) {
			handle, err := dbos.RunWorkflow(ctx, tool, arguments, dbos.WithQueue(toolQueue))
			return func() (string, error) { return handle.GetResult(await) }, err
		}}.reply(user)
	}
	dbos.RegisterWorkflow(root, tool, dbos.WithWorkflowName("calculate"))
	dbos.RegisterWorkflow(root, workflow, dbos.WithWorkflowName("turn"))
	if turnQueue, err = dbos.RegisterQueue(root, "turns", dequeue); err != nil {
		return nil, err
	}
	if toolQueue, err = dbos.RegisterQueue(root, "tools", dequeue); err != nil {
		return nil, err
	}
	return func(_ context.Context, t *turn) error {
		handle, err := dbos.RunWorkflow(root, workflow, t.standard(), dbos.WithWorkflowID(t.session), dbos.WithQueue(turnQueue))
		if err != nil {
			return err
		}
		return t.checkStandard(handle.GetResult(await))
	}, dbos.Launch(root)
}

func dbosModel(ctx dbos.Context, m llm) func([]chat.Message) (chat.Message, error) {
	return func(history []chat.Message) (chat.Message, error) {
		return dbos.RunAsStep(ctx, func(ctx context.Context) (chat.Message, error) { return m.next(ctx, history) }, dbos.WithStepName("model"))
	}
}

func (r *rig) newDBOS(ctx context.Context, sync bool) (dbos.Context, error) {
	address, err := r.startPostgres(ctx, sync)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, "postgres://postgres@"+address+"/postgres?sslmode=disable&pool_max_conns=20")
	if err != nil {
		return nil, err
	}
	if err := eventually(ctx, pool.Ping); err != nil {
		pool.Close()
		return nil, err
	}
	root, err := dbos.NewContext(ctx, dbos.Config{AppName: app, ApplicationVersion: "1", SystemDBPool: pool, Logger: slog.New(warnings(ctx))})
	if err != nil {
		pool.Close()
		return nil, err
	}
	r.onClose(func() { _ = dbos.Shutdown(root, 5*time.Second) }) // it closes the pool
	return root, nil
}

func (r *rig) startPostgres(ctx context.Context, sync bool) (address string, err error) {
	program, err := r.find(ctx, r.Postgres, "github.com/dbos-inc/dbos-transact-golang")
	if err != nil {
		return "", err
	}
	data, address := filepath.Join(r.dir, "postgres"), r.address()
	initdb := r.command(ctx, filepath.Join(filepath.Dir(program), "initdb"), "-D", data, "-U", "postgres", "-A", "trust", "--no-sync", "--no-locale", "-E", "UTF8")
	server := r.command(context.Background(), program, "-D", data, "-p", port(address), "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=",
		"-c", "shared_buffers=512MB", "-c", "max_wal_size=4GB", "-c", "synchronous_commit="+strconv.FormatBool(sync))
	// On this signal it ends its children and frees its shared memory.
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) }
	if err := leaveRoot(r.dir, initdb, server); err != nil {
		return "", err
	}
	if _, err := output(initdb); err != nil {
		return "", err
	}
	r.startCommand("postgres", server)
	return address, nil
}
