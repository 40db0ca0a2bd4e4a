package agent_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/redis/go-redis/v9/internal/pool.(*ConnPool).tryDial"))
}

func newBed(t *testing.T) *testbed.Bed {
	t.Helper()
	t.Parallel()
	return testbed.New(t)
}

// fails wants a reply with this status and error code.
func fails(t *testing.T, reply event.Event, status event.Status, code string) {
	t.Helper()
	if reply.Status != status || reply.Error == nil || reply.Error.Code != code || reply.Error.Message == "" {
		t.Errorf("want %s with code %s, got %.500s", status, code, wire.JSON(reply))
	}
}

// requests records what the model is sent.
type requests struct {
	mu     sync.Mutex
	bodies [][]byte
}

func record(b *testbed.Bed) *requests {
	r := &requests{}
	b.Model.Observe(func(body []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bodies = append(r.bodies, body)
	})
	return r
}

// at returns a request by its index, from the end if negative.
func (r *requests) at(i int) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies[(i+len(r.bodies))%len(r.bodies)]
}

// gate is a skill that says when it has started, and ends when it is opened or stopped.
type gate struct{ started, open, stopped chan struct{} }

func newGate() *gate {
	return &gate{make(chan struct{}, 100), make(chan struct{}), make(chan struct{}, 100)}
}

func (g *gate) run(ctx context.Context, _ *skill.Call, in testbed.Text) (any, error) {
	g.started <- struct{}{}
	select {
	case <-g.open:
		return "through:" + in.Text, nil
	case <-ctx.Done():
		g.stopped <- struct{}{}
		return nil, ctx.Err()
	}
}

func text(s string) json.RawMessage { return wire.JSON(testbed.Text{Text: s}) }
