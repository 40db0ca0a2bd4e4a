//go:build unix

package sandbox

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// supervise runs the program until it ends or the lifeline closes, ends all that it started, and
// returns its exit status.
func supervise(p plan) (status int, err error) {
	defer os.RemoveAll(p.Scratch)
	// A service manager signals every process at once, but calls under way are the worker's to end.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	attributes, err := adoptOrphans()
	if err != nil {
		return 1, err
	}
	attributes.Setpgid = true
	syscall.CloseOnExec(lifelineFD)
	program, err := syscall.ForkExec(self(), []string{launcherRole}, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2, stdinFD, stdoutFD, stderrFD, failureFD},
		Sys:   attributes,
	})
	if err != nil {
		return 1, err
	}
	for fd := stdinFD; fd <= failureFD; fd++ {
		_ = syscall.Close(fd)
	}

	cut, exited, alone := make(chan struct{}), make(chan int, 1), make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		close(cut)
	}()
	go reap(program, exited, alone)

	select {
	case status = <-exited:
	case <-cut:
		status = 128 + int(syscall.SIGTERM)
		_ = syscall.Kill(-program, syscall.SIGTERM)
		select {
		case <-alone:
		case <-time.After(grace):
		}
	}
	_ = syscall.Kill(-program, syscall.SIGKILL)
	for {
		select {
		case <-alone:
			return status, nil
		case <-time.After(5 * time.Millisecond):
			killOrphans() // each one's children are orphans in the next round
		}
	}
}

// reap collects children until there is none, and passes on the program's status as a shell would.
func reap(program int, exited chan<- int, alone chan<- struct{}) {
	defer close(alone)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return
		case pid != program:
			continue
		case status.Signaled():
			exited <- 128 + int(status.Signal())
		default:
			exited <- status.ExitStatus()
		}
		program = 0 // its id may be used again
	}
}
