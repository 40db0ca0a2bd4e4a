// Package testbed gives tests a whole deployment in one process: a real NATS server, Redis, a
// scripted model, and as many workers as a test starts. Redis is the one at TEST_REDIS_URL, or else miniredis.
package testbed

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/agent"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/skillworker"
)

// patience is how long a test may take before its waits fail, so that a hang names its test.
const patience = 60 * time.Second

// Bed is one deployment. It ends with the test.
type Bed struct {
	T testing.TB
	// Ctx ends with the test, or when the test has taken too long.
	Ctx                         context.Context
	NATSURL, RedisURL, ModelURL string
	// App is unique to the bed, since a real Redis is shared among tests. $APP stands for it in a configuration.
	App     string
	Model   *modeltest.Server
	Bus     *bus.Bus
	Catalog *catalog.Catalog
	Client  *client.Client
}

// New starts everything but the workers. The test fails if the model is ever sent an ill-formed history.
func New(t testing.TB) *Bed {
	t.Helper()
	return On(t, bustest.Server(t))
}

// On is New for a test that brings its own NATS.
func On(t testing.TB, natsURL string) *Bed {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	b := &Bed{T: t, Ctx: ctx, NATSURL: natsURL, RedisURL: os.Getenv("TEST_REDIS_URL"), App: "app" + nuid.Next(), Model: &modeltest.Server{}}
	if b.RedisURL == "" {
		b.RedisURL = "redis://" + miniredis.RunT(t).Addr()
	}
	llm := httptest.NewServer(b.Model)
	b.ModelURL = llm.URL + "/v1"
	t.Cleanup(func() {
		llm.CloseClientConnections()
		llm.Close()
		if n := b.Model.Refused.Load(); n > 0 {
			t.Errorf("%d histories sent to the model were ill formed", n)
		}
	})
	b.Bus = bustest.Connect(t, b.NATSURL)
	var err error
	b.Catalog, err = catalog.Open(ctx, b.Bus)
	b.Must(err)
	t.Cleanup(b.Catalog.Close)
	b.Client, err = client.New(b.Bus.Conn)
	b.Must(err)
	t.Cleanup(b.Client.Close)
	return b
}

// Must ends the test on an error.
func (b *Bed) Must(err error) {
	b.T.Helper()
	if err != nil {
		b.T.Fatal(err)
	}
}

// Until waits for a state that no event announces. check says what is still missing, or returns nil.
func (b *Bed) Until(check func() error) {
	b.T.Helper()
	b.Must(Poll(b.Ctx, check))
}

// Poll calls check until it returns nil. If ctx ends first, it returns what check last had to say.
func Poll(ctx context.Context, check func() error) (last error) {
	for {
		err := check()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return cmp.Or(last, err)
		}
		last = err
		time.Sleep(20 * time.Millisecond)
	}
}

// Getenv answers as the environment of this deployment's programs would.
func (b *Bed) Getenv(name string) string {
	return map[string]string{"NATS_URL": b.NATSURL, "REDIS_URL": b.RedisURL, "LLM_BASE_URL": b.ModelURL, "LLM_MODEL": "scripted"}[name]
}

// Config loads the text of a skillbus.yaml.
func (b *Bed) Config(yaml string) *config.Config {
	b.T.Helper()
	path := ""
	if yaml != "" {
		path = filepath.Join(b.T.TempDir(), "skillbus.yaml")
		b.Must(os.WriteFile(path, []byte(strings.ReplaceAll(yaml, "$APP", b.App)), 0o600))
	}
	c, err := config.Load(path, b.Getenv)
	b.Must(err)
	return c
}

// Agent starts an agent worker with this skillbus.yaml, or with "" none. It knows the skills started before it.
// stop ends it as SIGTERM would.
func (b *Bed) Agent(yaml string) (stop func()) {
	b.T.Helper()
	o := agent.Options{Bus: bustest.Connect(b.T, b.NATSURL), Config: b.Config(yaml), RedisURL: b.RedisURL}
	return b.Start(func(ctx context.Context, ready func()) error {
		o.Ready = ready
		return agent.Run(ctx, o)
	})
}

// Skills starts a skill worker with Go skills.
func (b *Bed) Skills(skills ...skillworker.Skill) (stop func()) {
	b.T.Helper()
	return b.SkillWorker(skillworker.Config{Skills: skills})
}

// SkillWorker starts a skill worker.
func (b *Bed) SkillWorker(c skillworker.Config) (stop func()) {
	b.T.Helper()
	c.NATSURL, c.Log = b.NATSURL, bustest.Log(b.T)
	return b.Start(func(ctx context.Context, ready func()) error {
		c.Ready = ready
		return skillworker.Run(ctx, c)
	})
}

// Start runs a part of the deployment until stop is called or the test ends, and returns once it is ready.
func (b *Bed) Start(run func(ctx context.Context, ready func()) error) (stop func()) {
	b.T.Helper()
	ctx, cancel := context.WithCancel(b.Ctx)
	ready, done := make(chan struct{}), make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = run(ctx, func() { close(ready) })
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if <-done; err != nil {
			b.T.Errorf("a worker failed: %v", err)
		}
	})
	b.T.Cleanup(stop)
	select {
	case <-ready:
	case <-done:
		b.Must(fmt.Errorf("a worker ended before it was ready: %w", err))
	}
	return stop
}
