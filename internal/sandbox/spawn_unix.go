//go:build unix

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// planVariable carries the plan to the supervisor and the launcher. Their role is their argv[0].
const (
	planVariable   = "SKILLBUS_SANDBOX"
	supervisorRole = "skillbus-supervisor"
	launcherRole   = "skillbus-launcher"
)

// The descriptors that both roles are given. The program's pipes are kept apart from their own
// standard ones, to which another package's init function might print.
const (
	stdinFD = 3 + iota
	stdoutFD
	stderrFD
	failureFD  // takes the reason why the program could not start; closes unwritten when it does
	lifelineFD // the supervisor's alone; closes when the worker stops the program, or dies
)

// spawn starts a supervisor and waits until the program runs under it.
func spawn(ctx context.Context, p plan, stdio [3]*os.File) (cmd *exec.Cmd, terminate func(), err error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, nil, err
	}
	failure, failureEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer closeFiles(failure, failureEnd)
	lifelineEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	cmd = &exec.Cmd{
		Path: self(),
		Args: []string{supervisorRole, p.Path},
		// Init functions that run before ours find what they found in the worker.
		Env:         append(os.Environ(), planVariable+"="+string(encoded)),
		Stderr:      stdio[2],
		ExtraFiles:  append(stdio[:], failureEnd, lifelineEnd),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // Ctrl-C is for the worker, which lets calls finish
	}
	err = cmd.Start()
	closeFiles(failureEnd, lifelineEnd)
	if err != nil {
		closeFiles(lifeline)
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { closeFiles(failure) })()
	if reason, _ := io.ReadAll(failure); len(reason) > 0 {
		closeFiles(lifeline)
		_ = cmd.Wait() // the reason says more
		return nil, nil, errors.New(string(reason))
	}
	return cmd, func() { closeFiles(lifeline) }, nil
}

func init() {
	encoded, ok := os.LookupEnv(planVariable)
	if !ok || os.Args[0] != supervisorRole && os.Args[0] != launcherRole {
		return
	}
	var p plan
	status, err := 1, json.Unmarshal([]byte(encoded), &p)
	switch {
	case err != nil:
	case os.Args[0] == supervisorRole:
		status, err = supervise(p)
	default:
		err = launch(p)
	}
	if err != nil {
		_, _ = syscall.Write(failureFD, []byte(err.Error()))
	}
	syscall.Exit(status) // os.Exit runs the hooks of -race and -cover, and the first takes a second
}
