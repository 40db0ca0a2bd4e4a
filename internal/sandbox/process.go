package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"time"
)

// grace is how long a program has between SIGTERM and SIGKILL.
const grace = 500 * time.Millisecond

// Process is a running program with all that it has started. When the program ends, so does the rest.
type Process struct {
	// The worker's ends of the program's pipes. The caller reads Stdout and Stderr, and closes all three.
	Stdin, Stdout, Stderr *os.File

	terminate func()
	done      chan struct{}
	err       error
}

// Start runs the program. After an error, none of the program's code has run.
// If ctx ends, Start returns without waiting to hear whether the program could start.
func (p *Program) Start(ctx context.Context) (*Process, error) {
	scratch, err := os.MkdirTemp("", "skillbus-")
	if err != nil {
		return nil, err
	}
	var (
		ours, theirs [3]*os.File
		errs         [3]error
		cmd          *exec.Cmd
		terminate    func()
	)
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = os.Pipe()
	ours[2], theirs[2], errs[2] = os.Pipe()
	defer closeFiles(theirs[:]...)
	if err = errors.Join(errs[:]...); err == nil {
		cmd, terminate, err = spawn(ctx, p.plan.withScratch(scratch), theirs)
	}
	if err != nil {
		closeFiles(ours[:]...)
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}

	process := &Process{Stdin: ours[0], Stdout: ours[1], Stderr: ours[2], terminate: sync.OnceFunc(terminate), done: make(chan struct{})}
	go func() {
		process.err = cmd.Wait()
		process.terminate()
		_ = os.RemoveAll(scratch) // usually gone already
		close(process.done)
	}()
	return process, nil
}

// Done is closed when the program has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the program's end, and returns an error unless its exit status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop asks the program's processes to end, kills those that do not, and waits for that.
func (p *Process) Stop() {
	p.terminate()
	select {
	case <-p.done:
	case <-time.After(grace + 2*time.Second): // stuck in the kernel, where no signal reaches it
	}
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
