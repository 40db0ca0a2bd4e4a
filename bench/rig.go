package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"
)

// rig holds the processes and the data of one trial.
type rig struct {
	*bench
	table, name string
	dir         string
	env         []string
	processes   []*process
	cleanups    []func()
	// fail ends the trial's context.
	fail context.CancelCauseFunc
}

type process struct {
	name  string
	pid   int
	log   string
	pprof string // the address that serves /debug/pprof, if any
	// stop kills the process, and finish gives it a SIGTERM. Both wait for its end.
	stop, finish func()
}

// trial gives run a rig of its own, and leaves nothing of it behind. Its rows go in the named table.
// A trial that lacks a program is reported as skipped.
func (b *bench) trial(ctx context.Context, table, name string, run func(context.Context, *rig) error) {
	if ctx.Err() != nil || b.Only != nil && !b.Only.MatchString(table+": "+name) {
		return
	}
	log.Printf("%s: %s", table, name)
	err := b.onRig(ctx, &rig{bench: b, table: table, name: name}, run)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		b.report.note(table, fmt.Sprintf("%s was skipped: %v", name, err))
	case err != nil && ctx.Err() == nil:
		b.report.fail(table, name, err)
	}
}

func (b *bench) onRig(ctx context.Context, r *rig, run func(context.Context, *rig) error) (err error) {
	if r.dir, err = os.MkdirTemp("", "skillbus-bench"); err != nil {
		return err
	}
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.close()
	// Nothing else is inherited, so that a setting meant for a real deployment cannot reach this one.
	r.env = []string{"PATH=" + b.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "TMPDIR=" + r.dir}
	before := b.report.failed
	if err = run(ctx, r); b.report.failed > before || err != nil && ctx.Err() == nil {
		r.showLogs()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// showLogs prints the end of each process's log, before it is thrown away.
func (r *rig) showLogs() {
	for _, p := range r.processes {
		log.Printf("the log of %s ends: %s", p.name, p.logged())
	}
}

func (r *rig) close() {
	r.fail(nil)
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	os.RemoveAll(r.dir)
	debug.FreeOSMemory() // the next trial's driver starts small
}

func (r *rig) onClose(f func()) { r.cleanups = append(r.cleanups, f) }

// command prepares a program that build made, or else one on PATH.
func (r *rig) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if built, err := exec.LookPath(filepath.Join(r.bin, program)); err == nil {
		program = built
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	isolate(cmd)
	return cmd
}

// output runs a command to its end.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, tail(exit.Stderr))
	}
	return out, err
}

// start runs a server until the rig closes. The trial fails if it cannot start, or ends by itself.
func (r *rig) start(name, program string, args ...string) *process {
	return r.startCommand(name, r.command(context.Background(), program, args...))
}

func (r *rig) startCommand(name string, cmd *exec.Cmd) *process {
	p := &process{name: name, stop: func() {}, finish: func() {}}
	logFile, err := os.CreateTemp(r.dir, name+"*.log")
	if err == nil {
		defer logFile.Close()
		cmd.Stdout, cmd.Stderr = logFile, logFile
		err = cmd.Start()
	}
	if err != nil {
		r.fail(err)
		return p
	}
	p.pid, p.log = cmd.Process.Pid, logFile.Name()
	wanted, unwant := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := cmd.Wait(); wanted.Err() == nil {
			r.fail(fmt.Errorf("%s ended (%w): %s", name, err, p.logged()))
		}
	}()
	end := func(signal func() error) {
		if wanted.Err() == nil {
			unwant()
			_ = signal() // it may have ended already
			<-ended
		}
	}
	p.stop = func() { end(cmd.Cancel) }
	p.finish = func() { end(func() error { return cmd.Process.Signal(syscall.SIGTERM) }) }
	r.processes = append(r.processes, p)
	r.onClose(p.stop)
	return p
}

func (p *process) logged() []byte {
	text, _ := os.ReadFile(p.log) // it only adds to another error
	return tail(text)
}

func tail(text []byte) []byte { return bytes.TrimSpace(text[max(len(text)-1000, 0):]) }

// write makes a file under the rig's folder, and returns its path.
func (r *rig) write(name, text string) string {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		r.fail(err)
	}
	return path
}

// address returns a free one on loopback.
func (r *rig) address() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.fail(err)
		return ""
	}
	defer l.Close()
	return l.Addr().String()
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// stub starts the scripted model, which also serves the HTTP skills, and returns its URL.
func (r *rig) stub(ctx context.Context, name string, delay time.Duration) string {
	address := r.address()
	r.start(name, "stub", "serve", address, "--delay", delay.String())
	r.awaitListener(ctx, address)
	return "http://" + address
}

func (r *rig) awaitListener(ctx context.Context, address string) {
	err := eventually(ctx, func(context.Context) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		r.fail(err)
	}
}

// eventually tries f until it succeeds, for as long as a server may take to start.
func eventually(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if err := f(ctx); err == nil || !sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
