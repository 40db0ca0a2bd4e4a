//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
)

const (
	app = "shop"
	// callTime is how long each skill's backend works.
	callTime = 100 * time.Millisecond
)

// skills are served by the rig's own HTTP server, which counts what they do.
var skills = map[string]string{
	"lookup": "side_effects: no_op",
	"charge": "side_effects: write\napproval: none",
	"refund": "side_effects: write",
	"scarce": "side_effects: no_op\nconcurrency: 8",
}

// rig is a deployment of real processes. The model, Redis and the skills' backends run in the test.
type rig struct {
	t   *testing.T
	ctx context.Context

	nats    []*process
	natsURL string
	redis   *miniredis.Miniredis
	// toRedis is the workers' way to Redis.
	toRedis *testbed.Proxy
	model   *modeltest.Server
	env     []string
	skills  string

	bus     *bus.Bus
	catalog *catalog.Catalog
	client  *client.Client

	mu sync.Mutex
	// runs counts the executions of each "<skill>:<text>".
	runs map[string]int
}

// newRig starts no process.
func newRig(t *testing.T, servers int, modelTime time.Duration) *rig {
	t.Helper()
	if !*enabled {
		t.Skip("runs only with -faults")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, redis: miniredis.RunT(t), model: &modeltest.Server{Delay: modelTime}, skills: t.TempDir(), runs: map[string]int{}}
	r.toRedis = testbed.NewProxy(t, r.redis.Addr())
	llm, backend := httptest.NewServer(r.model), httptest.NewServer(http.HandlerFunc(r.execute))
	t.Cleanup(llm.Close)
	t.Cleanup(backend.Close)
	r.env = []string{"REDIS_URL=redis://" + r.toRedis.Addr, "LLM_BASE_URL=" + llm.URL + "/v1", "LLM_MODEL=scripted"}
	for name, terms := range skills {
		manifest := fmt.Sprintf("name: %s\nversion: 1.0.0\ndescription: Use this when the user asks for %[1]s.\nrun: {http: {url: %q}}\n%s\n",
			name, backend.URL+"/"+name, terms)
		must(t, os.Mkdir(filepath.Join(r.skills, name), 0o700))
		must(t, os.WriteFile(filepath.Join(r.skills, name, "skill.yaml"), []byte(manifest), 0o600))
	}
	r.nats, r.natsURL = natsServers(t, servers)
	return r
}

func (r *rig) execute(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	done := req.URL.Path[1:] + ":" + gjson.GetBytes(body, "text").Str
	r.mu.Lock()
	r.runs[done]++
	r.mu.Unlock()
	time.Sleep(callTime)
	fmt.Fprintf(w, `{"done":%q}`, done)
}

func (r *rig) ran(skill, text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[skill+":"+text]
}

func (r *rig) program(natsURL, name string, args ...string) *process {
	return newProcess(r.t, append([]string{"NATS_URL=" + natsURL}, r.env...), filepath.Join(bin, name), args...)
}

func (r *rig) agent(natsURL string) *process { return r.program(natsURL, "agent-worker").start() }

func (r *rig) skillWorker(natsURL string) *process {
	return r.program(natsURL, "skill-worker", "--skills", r.skills).start()
}

// await returns once that many workers of each kind are at work.
func (r *rig) await(each int) {
	r.t.Helper()
	var err error
	if r.bus == nil {
		r.bus, err = bus.Connect(r.ctx, bus.Options{URL: r.natsURL, Wait: true, Log: slog.New(slog.DiscardHandler)})
		must(r.t, err)
		r.t.Cleanup(r.bus.Close)
		r.catalog, err = catalog.Open(r.ctx, r.bus)
		must(r.t, err)
		r.t.Cleanup(r.catalog.Close)
		r.client, err = client.New(r.bus.Conn)
		must(r.t, err)
		r.t.Cleanup(r.client.Close)
	}
	_, err = r.catalog.Await(r.ctx, func(v *catalog.View) bool {
		for name := range skills {
			if version := v.Version(name, "1.0.0"); version == nil || len(version.Workers) < each {
				return false
			}
		}
		return len(v.Agents) >= each
	})
	must(r.t, err)
}

// until fails the test if check still finds something missing after the limit.
func (r *rig) until(limit time.Duration, check func() error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	if err := testbed.Poll(ctx, check); err != nil {
		r.t.Fatalf("after %s: %v\nqueues: %v", limit, err, r.drained())
	}
}

// drained says which consumers still have a message, queued or unacknowledged.
func (r *rig) drained() (left error) {
	ctx, cancel := context.WithTimeout(r.ctx, 2*time.Second)
	defer cancel()
	b := r.bus
	queues := []*bus.Queue{b.Inbox.Queue(bus.AgentConsumer, "", 0), b.Results.Queue(bus.AgentConsumer, "", 0), b.Timers.Queue(bus.AgentConsumer, "", 0)}
	for name := range skills {
		queues = append(queues, b.CallQueue(name, "1.0.0", 0))
	}
	for _, q := range queues {
		c, err := q.Info(ctx)
		if err != nil {
			return err
		}
		if c.NumPending > 0 || c.NumAckPending > 0 {
			left = errors.Join(left, fmt.Errorf("%s of %s has %d messages queued, %d unacknowledged and %d pulls waiting",
				c.Name, c.Stream, c.NumPending, c.NumAckPending, c.NumWaiting))
		}
	}
	return left
}
