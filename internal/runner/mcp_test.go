package runner_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

// buildMemoryServer builds one of the servers that come with the SDK.
func buildMemoryServer(t *testing.T, dir string) {
	need(t, "go")
	out, err := exec.Command("go", "build", "-ldflags=-s", "-o", dir, "github.com/modelcontextprotocol/go-sdk/examples/server/memory").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func byName(t *testing.T, f *fixture) map[string]runner.Loaded {
	f.Description = cmp.Or(f.Description, "Tools.")
	must(t, manifest.Complete(&f.Manifest))
	loaded, err := f.load(t)
	must(t, err)
	skills := map[string]runner.Loaded{}
	for _, l := range loaded {
		must(t, manifest.Complete(&l.Manifest))
		skills[l.Manifest.Name] = l
	}
	if len(skills) != len(loaded) {
		t.Fatalf("%d tools have %d names", len(loaded), len(skills))
	}
	return skills
}

func TestMCPWithTheSDKsServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, skill.Run{MCP: &skill.MCP{Command: []string{"./memory"}}})
	buildMemoryServer(t, f.Dir)
	skills := byName(t, f)
	create, search := skills["test_create_entities"], skills["test_search_nodes"]
	if m := search.Manifest; !strings.Contains(m.Description, "Search") || !strings.Contains(string(m.InputSchema), "query") {
		t.Errorf("description %q, schema %s", m.Description, m.InputSchema)
	}
	const entities = `[{"name":"Ada","entityType":"customer","observations":["likes tea"]}]`
	wantData(t, create.Runner.Run(t.Context(), newCall(`{"entities":`+entities+`}`)), `{"entities":`+entities+`}`)
	must(t, create.Runner.Close()) // the other tools keep the server
	wantData(t, search.Runner.Run(t.Context(), newCall(`{"query":"tea"}`)), `{"entities":`+entities+`,"relations":null}`)
}

// toolServer serves tools over HTTP, and forgets its sessions when it is restarted.
func toolServer(t *testing.T, result *mcp.CallToolResult, tools ...*mcp.Tool) (f *fixture, web *httptest.Server, restart func()) {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	for _, tool := range tools {
		tool.InputSchema = json.RawMessage(`{"type":"object"}`)
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return result, nil })
	}
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	restart = func() {
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	restart()
	web = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secret {
			t.Errorf("%s without the manifest's header", r.Method)
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	f = newFixture(t, skill.Run{MCP: &skill.MCP{URL: web.URL, Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}}})
	f.SideEffects, f.RequiredEnvVars = nil, []string{"TOKEN"}
	return f, web, restart
}

func TestMCPHintsCountOnlyIfTrusted(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		f, _, _ := toolServer(t, nil,
			&mcp.Tool{Name: "read", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			&mcp.Tool{Name: "put", Annotations: &mcp.ToolAnnotations{IdempotentHint: true}})
		f.Run.MCP.TrustHints = trusted
		skills := byName(t, f)
		read, put := skills["test_read"].Manifest, skills["test_put"].Manifest
		if read.Harmless() != trusted || read.NeedsApproval() == trusted || put.Idempotent != trusted || !put.NeedsApproval() {
			t.Errorf("trusted %t:\n%+v\n%+v", trusted, read, put)
		}
	}
}

func TestMCPNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 70)
	f, _, _ := toolServer(t, nil, &mcp.Tool{Name: "a.b"}, &mcp.Tool{Name: "a_b"}, &mcp.Tool{Name: long + "1"}, &mcp.Tool{Name: long + "2"})
	if got := byName(t, f)["test_a_b"].Manifest.Description; got != "a_b: Tools." {
		t.Errorf("test_a_b is %q", got)
	}
}

func TestMCPOverHTTPKnowsWhenNothingWasDone(t *testing.T) {
	const id = `{"id":9007199254740993}`
	result := &mcp.CallToolResult{StructuredContent: json.RawMessage(id), Content: []mcp.Content{&mcp.TextContent{Text: id}}}
	f, web, restart := toolServer(t, result, &mcp.Tool{Name: "pay"})
	r := f.open(t)
	restart()
	wantCode(t, r.Run(t.Context(), newCall(`{}`)), skill.ServiceUnavailable)
	if got := r.Run(t.Context(), newCall(`{}`)); string(got.Data) != id {
		t.Errorf("after reconnecting: %s %s", got.Message, got.Data)
	}
	web.Close()
	wantCode(t, r.Run(t.Context(), newCall(`{}`)), skill.ServiceUnavailable)
}

// guarded is the subject over HTTP, behind a guard that may answer a request in its place.
func guarded(t *testing.T, guard func(w http.ResponseWriter, r *http.Request, body string) (answered bool)) runner.Runner {
	subject := subjectOverMCP()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); !guard(w, r, string(body)) {
			subject(w, r)
		}
	}))
	t.Cleanup(web.Close)
	f := newFixture(t, skill.Run{MCP: &skill.MCP{URL: web.URL}})
	f.SideEffects = nil
	return f.open(t)
}

func TestMCPSessionThatIsLostWithA400(t *testing.T) {
	for _, refusal := range []string{
		`{"jsonrpc":"2.0","error":{"code":-32000,"message":"No valid session ID"},"id":null}`,
		`{"jsonrpc":"2.0","error":{"code":-32600,"message":"No valid session ID"},"id":"server-error"}`,
		"No valid session ID",
	} {
		var lost atomic.Value
		r := guarded(t, func(w http.ResponseWriter, r *http.Request, body string) bool {
			session := r.Header.Get("Mcp-Session-Id")
			if strings.Contains(body, "tools/call") {
				lost.CompareAndSwap(nil, session)
			}
			if session == lost.Load() {
				http.Error(w, refusal, http.StatusBadRequest)
			}
			return session == lost.Load()
		})
		wantCode(t, r.Run(t.Context(), order{Do: "echo"}.call()), skill.ServiceUnavailable)
		wantData(t, r.Run(t.Context(), order{"echo", "a"}.call()), `{"text":"a"}`)
	}
}

func TestMCPRefusalOfOneCallSparesTheOthers(t *testing.T) {
	for status, want := range map[int]skill.Code{
		http.StatusBadRequest:            skill.ServiceUnavailable,
		http.StatusForbidden:             skill.Forbidden,
		http.StatusNotFound:              skill.ServiceUnavailable,
		http.StatusRequestEntityTooLarge: skill.InputInvalid,
	} {
		arrived, refused := make(chan struct{}), make(chan struct{})
		r := guarded(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
			if strings.Contains(body, "slow") {
				w.Header().Set("Content-Type", "text/event-stream")
				_ = http.NewResponseController(w).Flush()
				close(arrived)
				<-refused
			} else if strings.Contains(body, "unwelcome") {
				http.Error(w, "no", status)
				return true
			}
			return false
		})
		slow := make(chan skill.Result, 1)
		go func() { slow <- r.Run(t.Context(), order{"echo", "slow"}.call()) }()
		<-arrived
		got := r.Run(t.Context(), order{"echo", "unwelcome"}.call())
		close(refused)
		wantCode(t, got, want)
		wantData(t, <-slow, `{"text":"slow"}`)
	}
}

func TestMCPRefusalOfTheParametersWithA400(t *testing.T) {
	r := guarded(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, "tools/call") {
			http.Error(w, `{"jsonrpc":"2.0","id":`+gjson.Get(body, "id").Raw+`,"error":{"code":-32602,"message":"too long"}}`, http.StatusBadRequest)
			return true
		}
		return false
	})
	got := r.Run(t.Context(), order{Do: "echo"}.call())
	if wantCode(t, got, skill.InputInvalid); got.Message != "too long" {
		t.Errorf("message = %q", got.Message)
	}
}

func TestMCPServerThatSendsDeepJSON(t *testing.T) {
	t.Parallel()
	wantData(t, subjectAs(t, "mcp").open(t).Run(t.Context(), order{"deep", "a"}.call()), `{"text":"a"}`)

	r := guarded(t, func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if strings.Contains(body, "tools/call") {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","result":`+strings.Repeat("[", 16<<20))
			return true
		}
		return false
	})
	wantCode(t, r.Run(t.Context(), order{Do: "echo"}.call()), skill.ExecutionFailed)
}

func TestMCPServerThatCannotStart(t *testing.T) {
	need(t, "sh")
	f := newFixture(t, skill.Run{MCP: &skill.MCP{Command: []string{"sh", "-c", "echo no key >&2; exit 3"}}})
	if _, err := f.load(t); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
	f.log.await(t, "no key")
}

func TestMCPWriteThatFailsMayHaveHappened(t *testing.T) {
	f, _, _ := toolServer(t, &mcp.CallToolResult{IsError: true}, &mcp.Tool{Name: "pay"})
	wantCode(t, f.open(t).Run(t.Context(), newCall(`{}`)), skill.ExecutionFailed)
}

func TestMCPProgress(t *testing.T) {
	for _, kind := range []string{"mcp", "mcp-http"} {
		got := make(reports, 1)
		conn, result := hang(t.Context(), t, subjectAs(t, kind).open(t), got)
		if text := <-got; text != "1 of 2" {
			t.Errorf("%s: progress %q", kind, text)
		}
		must(t, conn.Close())
		wantCode(t, <-result, skill.ExecutionFailed)
	}
}
