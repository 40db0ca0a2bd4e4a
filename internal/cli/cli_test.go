package cli

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
)

// screen is output that a test can wait on.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// process is a command that runs in the background.
type process struct {
	t         *testing.T
	ctx       context.Context
	args      []string
	out, err  screen
	interrupt func()
	ended     chan struct{}
	status    int
}

func start(ctx context.Context, t *testing.T, in io.Reader, args ...string) *process {
	p := &process{t: t, ctx: ctx, args: args, ended: make(chan struct{})}
	ctx, p.interrupt = context.WithCancel(ctx)
	go func() {
		defer close(p.ended)
		p.status = Program().Run(ctx, args, &launch.Console{In: in, Out: &p.out, Err: &p.err})
	}()
	t.Cleanup(func() {
		p.interrupt()
		<-p.ended
	})
	return p
}

// says waits until either stream holds the text.
func (p *process) says(text string) {
	p.t.Helper()
	if poll(p.ctx, func(context.Context) (bool, error) { return strings.Contains(p.out.String()+p.err.String(), text), nil }) != nil {
		p.t.Fatalf("%q never said %q:\n%s%s", p.args, text, &p.out, &p.err)
	}
}

// exits wants this status, and each part in either stream. It returns standard output.
func (p *process) exits(status int, parts ...string) string {
	p.t.Helper()
	<-p.ended
	all := p.out.String() + p.err.String()
	if p.status != status {
		p.t.Fatalf("%q exited with %d, want %d:\n%s", p.args, p.status, status, all)
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			p.t.Errorf("%q did not say %q:\n%s", p.args, part, all)
		}
	}
	return p.out.String()
}

type bed struct {
	*testbed.Bed
	t *testing.T
}

func newBed(t *testing.T) bed {
	t.Parallel()
	return bed{testbed.New(t), t}
}

func (b bed) feed(in io.Reader, args ...string) *process {
	return start(b.Ctx, b.t, in, append(args, "--nats-url", b.NATSURL)...)
}

func (b bed) run(args ...string) *process { return b.feed(strings.NewReader(""), args...) }

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return v
}

// listed waits until a listing has n rows.
func listed[T any](b bed, n int, args ...string) (rows []T) {
	b.t.Helper()
	b.Must(poll(b.Ctx, func(context.Context) (bool, error) {
		rows = decode[[]T](b.t, b.run(append(args, "--json")...).exits(0))
		return len(rows) == n, nil
	}))
	return rows
}

func TestBeforeAnyWorkerHasRun(t *testing.T) {
	b := newBed(t)
	for _, listing := range []string{"skills list", "skills list --load", "sessions list", "sessions list --user u", "approvals", "tasks"} {
		if out := b.run(strings.Fields(listing + " --json")...).exits(0); out != "[]\n" {
			t.Errorf("%s printed %q", listing, out)
		}
	}
	b.run("ask", "hello").exits(1, "no agent worker has run on this NATS yet")
	b.run("sessions", "show", "shop", "s1").exits(1, "no such session")
	b.run("sessions", "show", "shop", "*").exits(1, "session name")
	b.run("sessions", "erase", "shop").exits(2, "want APP SESSION")
	b.run("approve", "3f").exits(1, "waits for approval")
	b.run("cancel", "3f").exits(1, "no task")
}

func TestAsk(t *testing.T) {
	b := newBed(t)
	echo := b.Skill("echo", "", nil)
	b.Deploy("", echo)
	if out := b.run("ask", testbed.Calling("hi", "echo")).exits(0, `→ echo {"text":"hi"}`); !strings.HasPrefix(out, "results: echo:hi") {
		t.Errorf("standard output is %q", out)
	}
	direct := []string{"ask", "--skill", "echo", "--arguments", `{"text":"x"}`, "--session", "s", "--id", "once", "--json"}
	for range 2 {
		if reply := decode[placedReply](t, b.run(direct...).exits(0)); string(reply.Data) != `"echo:x"` || reply.Session != "s" {
			t.Errorf("the reply is %+v", reply)
		}
	}
	if n := echo.Runs.Load(); n != 2 {
		t.Errorf("echo ran %d times, want 2", n)
	}
	b.feed(strings.NewReader("\ufeffpiped\r\n"), "ask", "-").exits(0, "results")
	b.run("ask", "--skill", "absent").exits(1, "not_found")
	b.run("ask", "--agent", "absent", "hi").exits(1, "unknown agent")
	b.run("ask", "--skill", "echo", "--arguments", "{text}").exits(1, "must be a JSON object")
	b.run("ask").exits(1, "message is missing")
}

func TestAskWaitsOutAnOutageAndCancelsOnInterrupt(t *testing.T) {
	b := newBed(t)
	b.Agent("")()
	p := b.run("ask", "--session", "s", testbed.Calling("x", "refund"))
	p.says(noAgent)
	b.run("sessions", "show", "cli", "s").exits(0, "unread", "an agent worker (no agent worker is alive)")
	b.Deploy("", b.Skill("refund", "side_effects: write", nil))
	p.says("skillbus approve ")
	p.interrupt()
	p.exits(1, "cancelled")
}

func TestOthersTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x1b]0;x\a\u009b1m\r\u202eb"
	b := newBed(t)
	b.Deploy("", b.Skill("echo", "", nil))
	script := modeltest.Script{Answer: hostile, Rounds: [][]modeltest.Call{{{Name: "echo", Arguments: "{\"text\":\"\u009b\u202e\"}"}}}}
	b.Ask("s", event.Request{ID: hostile, Message: hostile, User: &event.User{ID: hostile}})
	for _, args := range [][]string{
		{"sessions", "list"}, {"ask", "--app", b.App, "--session", "s", script.Message()},
		{"sessions", "show", b.App, "s"}, {"sessions", "show", b.App, "s", "--json"},
	} {
		p := b.run(args...)
		if all := p.exits(0, "[2J") + p.err.String(); strings.ContainsAny(all, "\x1b\a\u009b\r\u202e") {
			t.Errorf("%q printed %q", args, all)
		}
	}
	if reply := decode[placedReply](t, b.run("ask", "--json", script.Message()).exits(0)); reply.Text != hostile {
		t.Errorf("JSON changed the text to %q", reply.Text)
	}
}

func TestTranscriptMendsAStream(t *testing.T) {
	for name, c := range map[string]struct {
		deltas []event.Delta
		want   string
	}{
		"whole":   {[]event.Delta{{Text: "one "}, {Offset: 4, Text: "two"}}, "one two three\n"},
		"a gap":   {[]event.Delta{{Text: "one "}, {Offset: 8, Text: "three"}}, "one two three\n"},
		"a retry": {[]event.Delta{{Text: "uno"}, {Attempt: 1, Text: "one"}, {Offset: 3, Text: " dos"}}, "uno\none two three\n"},
		"another": {[]event.Delta{{Text: "uno"}}, "uno\none two three\n"},
	} {
		var out strings.Builder
		shown := &transcript{console: &launch.Console{Out: &out}}
		for _, d := range c.deltas {
			shown.delta(d)
		}
		if shown.reply(&event.Event{Status: event.OK, Text: "one two three"}); out.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, out.String(), c.want)
		}
	}
}
