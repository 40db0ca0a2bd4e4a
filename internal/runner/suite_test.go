package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

var kinds = []string{"builtin", "http", "command", "process", "python", "mcp", "mcp-http"}

// trial is one runner on its way through the suite.
type trial struct {
	runner.Runner
	log  *logBuffer
	kind string
}

func (r trial) do(t *testing.T, o order) skill.Result {
	return r.Run(t.Context(), o.call())
}

func (o order) call() *skill.Call {
	arguments, _ := json.Marshal(o)
	return newCall(string(arguments))
}

// TestEveryRunner takes each kind through the same cases, and wants it to work after each.
func TestEveryRunner(t *testing.T) {
	cases := []struct {
		name  string
		kinds []string
		check func(*testing.T, trial)
	}{
		{"concurrent", kinds, checkConcurrent},
		{"refusal", kinds, checkRefusal},
		{"cancel", kinds, func(t *testing.T, r trial) { checkInterrupt(t, r, context.Canceled, skill.Cancelled) }},
		{"timeout", kinds, func(t *testing.T, r trial) { checkInterrupt(t, r, context.DeadlineExceeded, skill.Timeout) }},
		{"crash", []string{"builtin", "http", "command", "process", "python", "mcp"}, checkCrash},
		{"garbage", kinds, checkGarbage},
		{"flood", kinds, func(t *testing.T, r trial) { wantCode(t, r.do(t, order{Do: "flood"}), skill.OutputInvalid) }},
		{"stray print", []string{"process", "python", "mcp"}, func(t *testing.T, r trial) { wantData(t, r.do(t, order{"stray", "a"}), `{"text":"a"}`) }},
		{"reports", []string{"builtin", "process", "python"}, checkReports},
		{"pending", []string{"builtin", "http", "process", "python"}, checkPending},
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := subjectAs(t, kind)
			r := trial{f.open(t), &f.log, kind}
			for _, tc := range cases {
				if slices.Contains(tc.kinds, kind) {
					t.Run(tc.name, func(t *testing.T) {
						tc.check(t, r)
						wantData(t, r.do(t, order{"echo", "grüße\n$(x)"}), `{"text":"grüße\n$(x)"}`)
					})
				}
			}
			if log := f.log.String(); strings.Contains(log, secret) {
				t.Errorf("the log holds the secret:\n%s", log)
			}
		})
	}
}

func checkConcurrent(t *testing.T, r trial) {
	var calls sync.WaitGroup
	results := make([]skill.Result, 8)
	text := func(i int) string { return strings.Repeat(fmt.Sprint(i), 100_000) } // more than a pipe holds
	for i := range results {
		calls.Go(func() { results[i] = r.do(t, order{"echo", text(i)}) })
	}
	calls.Wait()
	for i, result := range results {
		wantData(t, result, `{"text":"`+text(i)+`"}`)
	}
}

func checkRefusal(t *testing.T, r trial) {
	got, want := r.do(t, order{Do: "refuse"}), skill.Code("sold_out")
	if strings.HasPrefix(r.kind, "mcp") {
		want = "tool_error"
	}
	if wantCode(t, got, want); got.Message != "no stock at ${TOKEN}" {
		t.Errorf("message = %q", got.Message)
	}
}

// endingContext ends when the test says, with the error that the test chose.
type endingContext struct {
	context.Context
	cause error
}

func (endingContext) Value(any) any { return nil }

func (c endingContext) Err() error {
	if c.Context.Err() != nil {
		return c.cause
	}
	return nil
}

// hang starts a call that never ends. It returns the skill's connection, which dies with its process.
func hang(ctx context.Context, t *testing.T, r runner.Runner, to skill.Reporter) (net.Conn, <-chan skill.Result) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	call, result := order{"hang", listener.Addr().String()}.call(), make(chan skill.Result, 1)
	call.Reporter = to
	go func() { result <- r.Run(ctx, call) }()
	must(t, listener.SetDeadline(time.Now().Add(30*time.Second)))
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn, result
}

func wantDead(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the process lives on")
	}
}

func checkInterrupt(t *testing.T, r trial, cause error, want skill.Code) {
	inner, end := context.WithCancel(t.Context())
	ctx := endingContext{inner, cause}
	conn, result := hang(ctx, t, r.Runner, nil)
	end()
	wantCode(t, <-result, want)
	if slices.Contains([]string{"command", "process", "python"}, r.kind) || r.kind == "mcp" && want == skill.Timeout {
		wantDead(t, conn)
	}
	wantCode(t, r.Run(ctx, order{Do: "echo"}.call()), want)
}

func checkCrash(t *testing.T, r trial) {
	got := r.do(t, order{Do: "crash"})
	if wantCode(t, got, skill.ExecutionFailed); strings.Contains(got.Message, secret) || strings.Contains(got.Message, "goroutine") {
		t.Errorf("the model is told %q", got.Message)
	}
	if r.kind != "http" {
		r.log.await(t, "goroutine")
	}
}

func checkGarbage(t *testing.T, r trial) {
	got := r.do(t, order{Do: "garbage"})
	if slices.Contains([]string{"builtin", "process", "python"}, r.kind) {
		wantCode(t, got, skill.OutputInvalid)
	} else { // where text is a result
		wantData(t, got, `"{\ufffd"`)
	}
}

type reports chan string

func (r reports) Progress(text string) { r <- text }
func (r reports) Checkpoint(state json.RawMessage) error {
	r <- string(state)
	return nil
}

func checkReports(t *testing.T, r trial) {
	call, got := order{Do: "report"}.call(), make(reports, 2)
	call.Reporter = got
	wantData(t, r.Run(t.Context(), call), `{"text":""}`)
	if len(got) != 2 || <-got != `{"row":7}` || <-got != "half way" {
		t.Error("want a checkpoint, then progress")
	}
}

func checkPending(t *testing.T, r trial) {
	if got := r.do(t, order{Do: "pending"}); got.Status != skill.StatusPending {
		t.Errorf("got %+v", got)
	}
}

func TestCloseEndsProcesses(t *testing.T) {
	for _, kind := range []string{"command", "process", "mcp"} {
		r := subjectAs(t, kind).open(t)
		conn, result := hang(t.Context(), t, r, nil)
		must(t, r.Close())
		wantDead(t, conn)
		wantCode(t, <-result, skill.ExecutionFailed)
		wantCode(t, r.Run(t.Context(), order{Do: "echo"}.call()), skill.ServiceUnavailable)
	}
}

func TestOpenNamesWhatIsMissing(t *testing.T) {
	for want, m := range map[string]skill.Manifest{
		"SHOP_KEY is not set":         {RequiredEnvVars: []string{"SHOP_KEY"}},
		`builtin named "nothing"`:     {Run: skill.Run{Builtin: "nothing"}},
		"${HOME} is not listed":       {Run: skill.Run{HTTP: &skill.HTTP{URL: "http://shop.test/${HOME}"}}},
		"placeholder in its host":     {Run: skill.Run{HTTP: &skill.HTTP{URL: "http://shop.test{arguments.x}/"}}},
		"valid http:// or https://":   {Run: skill.Run{HTTP: &skill.HTTP{URL: "${TOKEN}/x"}}},
		"is not on PATH":              {Run: skill.Run{Command: []string{"no-such-program"}}},
		"serve.sh":                    {Run: skill.Run{Process: []string{"./serve.sh"}}},
		"lookup.py":                   {Run: skill.Run{Python: "lookup.py"}},
		"SKILL.md":                    {Run: skill.Run{Instructions: "SKILL.md"}},
		"sandbox.read":                {Run: skill.Run{Command: subjectProgram(t, "command")}, Sandbox: skill.Sandbox{Read: []string{"data"}}},
		`has no tool "fly", only act`: {Run: skill.Run{MCP: &skill.MCP{Command: subjectProgram(t, "mcp"), Tools: []string{"fly"}}}},
	} {
		f := newFixture(t, skill.Run{})
		f.Manifest = m
		if _, err := f.load(t); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStepsReturnTheirArguments(t *testing.T) {
	r := newFixture(t, skill.Run{Steps: []skill.Step{{ID: "a"}}}).open(t)
	wantData(t, r.Run(t.Context(), newCall(`{"n":1}`)), `{"n":1}`)
}

func BenchmarkCall(b *testing.B) {
	for _, kind := range kinds {
		b.Run(kind, func(b *testing.B) {
			r, call := subjectAs(b, kind).open(b), order{"echo", "hello"}.call()
			r.Run(b.Context(), call) // warms a pool
			b.ReportAllocs()
			for b.Loop() {
				if got := r.Run(b.Context(), call); got.Status != skill.StatusOK {
					b.Fatal(got.Message)
				}
			}
		})
	}
}
