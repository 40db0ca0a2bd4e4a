package telemetry_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/testbed"
)

// rig is a deployment whose programs each have their own telemetry, and share one log.
type rig struct {
	*testbed.Bed
	monitors []*telemetry.Telemetry
	url      string // the gateway's

	mu    sync.Mutex
	log   strings.Builder
	level slog.Level
	spans []*otlp.Span
	sent  strings.Builder // all that the collector got
}

func newRig(t *testing.T) *rig { return &rig{Bed: testbed.New(t)} }

// newTracedRig also starts a collector, and points the standard variables at it.
func newTracedRig(t *testing.T) *rig {
	r := &rig{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var batch collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(request.Body)
		if err := proto.Unmarshal(body, &batch); err != nil || request.URL.Path != "/v1/traces" {
			t.Errorf("the collector got %s: %v", request.URL, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sent.Write(body)
		for _, program := range batch.GetResourceSpans() {
			for _, scope := range program.GetScopeSpans() {
				r.spans = append(r.spans, scope.GetSpans()...)
			}
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	r.Bed = testbed.New(t)
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// program runs one as its main does.
func (r *rig) program(name string, run func(context.Context, bus.Options, *telemetry.Telemetry, func()) error) (stop func()) {
	return r.Start(func(ctx context.Context, ready func()) error {
		log := slog.New(slog.NewJSONHandler(r, &slog.HandlerOptions{Level: r.level}))
		monitor, err := telemetry.Start(ctx, telemetry.Options{Service: name, Version: "test", Address: "127.0.0.1:0", Log: log})
		if err != nil {
			return err
		}
		defer monitor.Close()
		r.monitors = append(r.monitors, monitor)
		return run(ctx, bus.Options{URL: r.NATSURL, Log: log}, monitor, func() { monitor.Ready(); ready() })
	})
}

func (r *rig) connected(name string, run func(context.Context, *bus.Bus, *telemetry.Telemetry, func()) error) (stop func()) {
	return r.program(name, func(ctx context.Context, o bus.Options, monitor *telemetry.Telemetry, ready func()) error {
		b, err := bus.Connect(ctx, o)
		if err != nil {
			return err
		}
		defer b.Close()
		monitor.Connected(b.Conn)
		return run(ctx, b, monitor, ready)
	})
}

func (r *rig) skills(skills ...*testbed.Skill) (stop func()) {
	var sources executor.Sources
	for _, s := range skills {
		sources.Manifests = append(sources.Manifests, s.Manifest)
		if s.Func.Run != nil {
			sources.Builtins = append(sources.Builtins, s.Func)
		}
	}
	return r.program("skill-worker", func(ctx context.Context, o bus.Options, monitor *telemetry.Telemetry, ready func()) error {
		return executor.Run(ctx, o, executor.Options{Sources: sources, Observer: monitor, Ready: ready})
	})
}

func (r *rig) agent(yaml string) (stop func()) {
	settings := r.Config(yaml)
	return r.connected("agent-worker", func(ctx context.Context, b *bus.Bus, monitor *telemetry.Telemetry, ready func()) error {
		return agent.Run(ctx, agent.Options{Bus: b, Config: settings, RedisURL: r.RedisURL, Telemetry: monitor, Ready: ready})
	})
}

func (r *rig) gateway() {
	settings, err := config.LoadGateway("", r.Getenv)
	r.Must(err)
	listener, err := gateway.Listen("127.0.0.1:0", settings)
	r.Must(err)
	r.url = "http://" + listener.Addr().String()
	r.connected("gateway", func(ctx context.Context, b *bus.Bus, monitor *telemetry.Telemetry, ready func()) error {
		return gateway.Run(ctx, gateway.Options{Bus: b, Config: settings, Listener: listener, Observe: monitor.Gateway, Ready: ready})
	})
}

func (r *rig) fetch(method, url, body, traceParent string) (status int, answer string) {
	r.T.Helper()
	request, err := http.NewRequestWithContext(r.Ctx, method, url, strings.NewReader(body))
	r.Must(err)
	request.Header.Set("Traceparent", traceParent)
	response, err := http.DefaultClient.Do(request)
	r.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.Must(err)
	return response.StatusCode, string(text)
}

// post sends a message through the gateway, and waits for its reply.
func (r *rig) post(session, message, traceParent string) {
	r.T.Helper()
	if status, body := r.fetch(http.MethodPost, r.url+"/v1/apps/"+r.App+"/sessions/"+session+"/requests", message, traceParent); status != http.StatusOK {
		r.T.Fatalf("the gateway answered %d: %s", status, body)
	}
}

// scrape returns the metrics of all the programs, which must still run.
func (r *rig) scrape() (all string) {
	for _, monitor := range r.monitors {
		_, text := r.fetch(http.MethodGet, monitor.URL+"/metrics", "", "")
		all += text
	}
	return all
}

// tree draws the spans of a trace under a parent, each level in the order of its names.
func (r *rig) tree(trace, parent, indent string) string {
	var branches []string
	for _, s := range r.spans {
		if hex.EncodeToString(s.GetTraceId()) == trace && hex.EncodeToString(s.GetParentSpanId()) == parent {
			line := indent + s.GetName()
			if s.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR {
				line += " !" + attributeOf(s, "error.type")
			}
			branches = append(branches, line+"\n"+r.tree(trace, hex.EncodeToString(s.GetSpanId()), indent+"  "))
		}
	}
	slices.Sort(branches)
	return strings.Join(branches, "")
}

func (r *rig) wantTree(trace, parent, want string) {
	r.T.Helper()
	r.Until(func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if got := "\n" + r.tree(trace, parent, ""); got != want {
			return fmt.Errorf("the trace is%swant%s", got, want)
		}
		return nil
	})
}

func (r *rig) span(name string) *otlp.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spans[slices.IndexFunc(r.spans, func(s *otlp.Span) bool { return s.GetName() == name })]
}

func attributeOf(s *otlp.Span, key string) string {
	for _, a := range s.GetAttributes() {
		if v := a.GetValue(); a.GetKey() == key && v.GetStringValue() != "" {
			return v.GetStringValue()
		} else if a.GetKey() == key {
			return fmt.Sprint(v.GetIntValue())
		}
	}
	return ""
}
