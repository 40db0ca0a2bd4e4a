package runner

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/skillbus/skillbus/internal/sandbox"
	"github.com/skillbus/skillbus/skill"
)

var (
	errClosed   = errors.New("the runner is closed")
	errTooLarge = errors.New(tooLarge.Message)

	unconfinedWarning sync.Once
)

// program starts a skill's sandboxed processes, and ends those that are left when it is closed.
type program struct {
	*setup
	sandbox *sandbox.Program
	logRate *rate.Limiter // so that a program cannot fill the disk through the log

	mu       sync.Mutex
	children map[*child]struct{} // nil once closed
}

// child is one process of a program. Whoever started it stops it.
type child struct {
	*sandbox.Process
	stop    func()
	stopped chan struct{}
}

// ended waits a moment for a process whose output has closed. One that runs on might still read.
func (c *child) ended() bool {
	select {
	case <-c.Done():
		return true
	case <-time.After(time.Second):
		return false
	}
}

// exit says how a stopped process ended.
func (c *child) exit() error {
	if !c.ended() {
		return errors.New("it cannot be killed")
	}
	return cmp.Or(c.Wait(), errors.New("exit status 0"))
}

func newProgram(s *setup, argv []string) (*program, error) {
	grants := s.manifest.Sandbox
	prepared, err := sandbox.Prepare(sandbox.Spec{
		Argv: argv, Dir: s.Dir, Env: s.vars.values,
		Read: grants.Read, Write: grants.Write, Private: s.Private, MemoryMB: grants.MemoryMB,
	})
	if err != nil {
		return nil, err
	}
	if !sandbox.Confines() {
		unconfinedWarning.Do(func() {
			s.Log.Warn("this system has no Landlock: skills' programs can read and write whatever the worker can")
		})
	}
	return &program{setup: s, sandbox: prepared, logRate: rate.NewLimiter(100, 1000), children: map[*child]struct{}{}}, nil
}

func (p *program) start(ctx context.Context) (*child, error) {
	if p.closed() {
		return nil, errClosed
	}
	process, err := p.sandbox.Start(ctx)
	if err != nil {
		return nil, err
	}
	c := &child{Process: process, stopped: make(chan struct{})}
	logged := make(chan struct{})
	c.stop = sync.OnceFunc(func() {
		process.Stop()
		_, _ = process.Stdin.Close(), process.Stdout.Close()
		select { // its last words may say why the worker is about to exit
		case <-logged:
		case <-time.After(100 * time.Millisecond):
		}
		close(c.stopped)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.children, c)
	})
	go func() {
		defer close(logged)
		p.logStderr(process.Stderr)
	}()

	p.mu.Lock()
	if p.children != nil {
		p.children[c] = struct{}{}
	}
	p.mu.Unlock()
	if p.closed() {
		c.stop()
	}
	return c, nil
}

func (p *program) closed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.children == nil
}

func (p *program) Close() error {
	p.mu.Lock()
	children := p.children
	p.children = nil
	p.mu.Unlock()

	var stopping sync.WaitGroup
	for c := range children {
		stopping.Go(c.stop)
	}
	stopping.Wait()
	return nil
}

func (p *program) cannotStart(ctx context.Context, call *skill.Call, cause error) skill.Result {
	return p.fail(ctx, call, skill.ServiceUnavailable, "the skill's program could not be started", cause)
}

func (p *program) logStderr(stderr io.ReadCloser) {
	defer stderr.Close()
	lines := bufio.NewReaderSize(stderr, 2*maxLoggedBytes)
	for continued := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !continued { // the rest of a long line could start halfway through a secret
			p.logLine("stderr", line)
		}
		continued = more
	}
}

func (p *program) logLine(stream string, line []byte) {
	if len(line) > 0 && p.logRate.Allow() {
		p.Log.Info("the skill's program printed", stream, p.vars.loggable(string(line)))
	}
}

// readMessages passes each line of stdout that looks like a JSON object to take. It logs the other
// lines, and those that take declines, as stray prints. It returns why the output ended.
func (p *program) readMessages(stdout io.Reader, take func(line []byte) bool) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, MaxResultBytes)
	lines.Split(scanLongLines())
	for stray := 0; lines.Scan(); {
		line := bytes.TrimSpace(cleanText(lines.Bytes()))
		if bytes.HasPrefix(line, []byte("{")) && take(line) {
			stray = 0
			continue
		}
		p.logLine("stdout", line)
		if stray += len(lines.Bytes()) + 1; stray > MaxResultBytes {
			return errTooLarge
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return io.EOF
}

// scanLongLines is [bufio.ScanLines], which by itself searches a long line anew after each read.
func scanLongLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}
