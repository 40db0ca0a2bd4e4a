package console_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/console"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/model/standin"
	"github.com/skillbus/skillbus/internal/testbed"
)

const (
	operatorKey = "the-key-of-an-operator"
	appKey      = "the-key-of-the-shop-app"
	keys        = "gateway:\n  operators: {support-lead: {key: " + operatorKey + ", roles: [supervisor]}}\n  apps: {shop: {keys: [" + appKey + "]}}"
)

// rig is a deployment whose model calls the skill that a message names.
type rig struct {
	*testbed.Bed
	url, key string
	// stalled has the model begin an answer and never end it.
	stalled atomic.Bool
}

func newRig(t *testing.T) *rig {
	r := &rig{Bed: testbed.New(t), key: operatorKey}
	r.App, r.ModelURL = "shop", r.service(r.model)+"/v1"
	return r
}

func (r *rig) model(w http.ResponseWriter, request *http.Request) {
	if !r.stalled.Load() {
		standin.Handler().ServeHTTP(w, request)
		return
	}
	_, _ = io.Copy(io.Discard, request.Body) // or a hang-up goes unnoticed
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Let me think about that for a while."}}]}`+"\n\n")
	_ = http.NewResponseController(w).Flush()
	select {
	case <-request.Context().Done():
	case <-r.Ctx.Done():
	}
}

func (r *rig) service(handle http.HandlerFunc) (url string) {
	s := httptest.NewServer(handle)
	r.T.Cleanup(s.Close)
	return s.URL
}

// console starts a gateway, to which the rig's calls go from now on. It has keys unless the rig has none.
func (r *rig) console(hosts, variables []string) (stop func()) {
	r.T.Helper()
	path := filepath.Join(r.T.TempDir(), "skillbus.yaml")
	yaml := "apps: {shop: {}}\n"
	if r.key != "" {
		yaml += keys
	}
	r.Must(os.WriteFile(path, []byte(yaml), 0o600))
	settings, err := config.LoadGateway(path, r.Getenv)
	r.Must(err)
	policy, err := made.NewPolicy(hosts, variables)
	r.Must(err)
	listener, err := gateway.Listen("127.0.0.1:0", settings)
	r.Must(err)
	r.url = "http://" + listener.Addr().String()
	b := bustest.Connect(r.T, r.NATSURL)
	return r.Start(func(ctx context.Context, ready func()) error {
		return console.Run(ctx, gateway.Options{Bus: b, Config: settings, Listener: listener, Ready: ready}, bus.Options{URL: r.NATSURL, Log: b.Log}, policy)
	})
}

// want makes a call such as "GET /admin/skills", and wants a status and a body that holds each part.
func (r *rig) want(call, body string, status int, parts ...string) gjson.Result {
	r.T.Helper()
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(r.Ctx, method, r.url+path, strings.NewReader(body))
	r.Must(err)
	request.Header.Set("Authorization", "Bearer "+r.key)
	response, err := http.DefaultClient.Do(request)
	r.Must(err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	r.Must(err)
	for _, part := range append(parts, "") {
		if response.StatusCode != status || !strings.Contains(string(got), part) {
			r.T.Fatalf("%s %.300s: got %d %s; want %d with %q", call, body, response.StatusCode, got, status, part)
		}
	}
	return gjson.ParseBytes(got)
}
