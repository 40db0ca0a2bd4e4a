package runner_test

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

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
