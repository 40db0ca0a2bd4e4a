package runner_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

// TestMain lets the test binary stand in for a skill's program.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "subject" {
		syscall.Exit(serveAs(os.Args[2]))
	}
	os.Exit(m.Run())
}

type order struct {
	Do   string `json:"do"`
	Text string `json:"text,omitempty"`
}

// subject is the skill that every kind of runner is tested with. It does as its arguments say.
func subject(_ context.Context, call *skill.Call) (skill.Result, error) {
	var o order
	if err := json.Unmarshal(call.Arguments, &o); err != nil {
		return skill.Result{}, err
	}
	switch o.Do {
	case "hang": // ignores its context, until the test hangs up
		conn, err := net.Dial("tcp", o.Text)
		if err != nil {
			return skill.Result{}, err
		}
		_, err = io.Copy(io.Discard, conn)
		return skill.Result{}, errors.Join(errors.New("hung up"), err, conn.Close())
	case "crash":
		panic(secret)
	case "refuse":
		return skill.Failure("sold_out", "no stock at %s", secret), nil
	case "garbage":
		return skill.OK([]byte("{\xff")), nil
	case "flood":
		return skill.OK([]byte(`"` + strings.Repeat("x", runner.MaxResultBytes) + `"`)), nil
	case "pending":
		return skill.Result{Status: skill.StatusPending}, nil
	case "pid":
		return skill.OK(fmt.Append(nil, os.Getpid())), nil
	case "stray":
		fmt.Println("debug\n{broken\n" + `{"status":"ok","rows":3}`)
	case "deep":
		fmt.Println(`{"a":` + strings.Repeat("[", 16<<20))
	case "report":
		if err := call.Checkpoint(map[string]int{"row": 7}); err != nil {
			return skill.Result{}, err
		}
		call.Progress("half way")
	}
	data, err := json.Marshal(map[string]string{"text": o.Text})
	return skill.OK(data), err
}

type printingReporter struct{}

func (printingReporter) Progress(text string) { fmt.Printf("{\"progress\":%q}\n", text) }
func (printingReporter) Checkpoint(state json.RawMessage) error {
	_, err := fmt.Printf("{\"checkpoint\":%s}\n", state)
	return err
}

func serveAs(kind string) (status int) {
	if kind == "mcp" {
		log.Print(subjectServer(os.Stdout).Run(context.Background(), &mcp.StdioTransport{}))
		return 0
	}
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		call := skill.Call{Reporter: printingReporter{}}
		if err != nil || json.Unmarshal(line, &call) != nil {
			return 0
		}
		result, _ := subject(context.Background(), &call)
		switch {
		case result.Status != skill.StatusOK:
			status = 1
			_ = json.NewEncoder(os.Stdout).Encode(result)
		case kind == "command":
			fmt.Printf("%s\n", result.Data)
		default:
			fmt.Printf("{\"status\":\"ok\",\"data\":%s}\r\n", result.Data)
		}
		if kind != "process" {
			return status
		}
	}
}

func subjectHandler(w http.ResponseWriter, r *http.Request) {
	defer func() {
		if recover() != nil {
			panic(http.ErrAbortHandler)
		}
	}()
	arguments, _ := io.ReadAll(r.Body)
	switch result, _ := subject(r.Context(), &skill.Call{Arguments: arguments}); result.Status {
	case skill.StatusPending:
		w.WriteHeader(http.StatusAccepted)
	case skill.StatusError:
		w.WriteHeader(http.StatusConflict)
		_ = json.NewEncoder(w).Encode(result)
	default:
		_, _ = w.Write(result.Data)
	}
}

// subjectServer floods straight to out: the SDK takes seconds to encode so much under -race.
func subjectServer(out io.Writer) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "subject"}, nil)
	tool := &mcp.Tool{Name: "act", InputSchema: json.RawMessage(`{"type":"object"}`)}
	server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if token := request.Params.GetProgressToken(); strings.Contains(string(request.Params.Arguments), "hang") {
			_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Total: 2})
		}
		result, err := subject(ctx, &skill.Call{Arguments: request.Params.Arguments})
		if len(result.Data) > runner.MaxResultBytes {
			_, err := out.Write(result.Data)
			return &mcp.CallToolResult{}, err
		}
		text := &mcp.TextContent{Text: string(result.Data) + result.Message}
		return &mcp.CallToolResult{IsError: result.Code != "", Content: []mcp.Content{text}}, err
	})
	return server
}

func subjectOverMCP() http.HandlerFunc {
	server := subjectServer(nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("flood")) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(make([]byte, 2*runner.MaxResultBytes))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	}
}

func subjectProgram(tb testing.TB, kind string) []string {
	self, err := os.Executable()
	must(tb, err)
	return []string{self, "subject", kind}
}

func need(tb testing.TB, program string) {
	if _, err := exec.LookPath(program); err != nil {
		tb.Skipf("%s is not installed", program)
	}
}

// subjectAs makes the subject a skill of one kind.
func subjectAs(tb testing.TB, kind string) *fixture {
	f := newFixture(tb, skill.Run{})
	switch kind {
	case "builtin":
		f.Run.Builtin, f.Builtins = "subject", []skill.Builtin{{Name: "subject", Run: subject}}
	case "http":
		f, _ = serve(tb, skill.HTTP{URL: "${BASE}"}, subjectHandler)
	case "command":
		f.Run.Command = subjectProgram(tb, kind)
	case "process":
		f.Run.Process = subjectProgram(tb, kind)
	case "python":
		need(tb, "python3")
		f.Run.Python, f.Dir = "subject.py", "testdata"
	case "mcp":
		f.Run.MCP = &skill.MCP{Command: subjectProgram(tb, kind)}
	case "mcp-http":
		web := httptest.NewServer(subjectOverMCP())
		tb.Cleanup(web.Close)
		f.Run.MCP = &skill.MCP{URL: web.URL}
	}
	return f
}
