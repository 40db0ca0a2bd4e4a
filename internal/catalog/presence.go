package catalog

import (
	"context"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Presence is a living worker's heartbeat.
type Presence struct {
	ID    string `json:"id"`
	Agent bool   `json:"agent,omitempty"`
	// Serves lists the skill versions that the worker takes calls for, each as a [Ref].
	Serves []string `json:"serves,omitempty"`
	// Broken lists those whose breaker is open on this worker, and the versions that it holds back,
	// and so does not serve, for a missing dependency.
	Broken []string `json:"broken,omitempty"`
}

// Ref names one skill version.
func Ref(name, version string) string { return name + "@" + version }

// Heartbeat keeps a worker's presence in the catalog.
type Heartbeat struct {
	catalog *Catalog
	wake    chan struct{}
	stop    context.CancelFunc
	done    chan struct{}

	mu      sync.Mutex
	current []byte
}

// Appear announces this connection's worker until Stop is called.
func (c *Catalog) Appear(p Presence) *Heartbeat {
	ctx, stop := context.WithCancel(context.Background())
	h := &Heartbeat{catalog: c, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{})}
	h.Set(p)
	go h.beat(ctx)
	return h
}

// Set replaces the presence, and announces it at once. It does not block.
func (h *Heartbeat) Set(p Presence) {
	p.ID = h.catalog.bus.ID
	h.mu.Lock()
	h.current = wire.JSON(p)
	h.mu.Unlock()
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *Heartbeat) beat(ctx context.Context) {
	defer close(h.done)
	const interval = bus.PresenceLife / 4
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-h.wake:
		case <-h.catalog.bus.Reconnected():
		}
		h.mu.Lock()
		current := h.current
		h.mu.Unlock()
		attempt, cancel := context.WithTimeout(ctx, interval)
		_, _ = h.catalog.workers.Put(attempt, h.catalog.bus.ID, current) // the next beat is the retry
		cancel()
	}
}

// Stop withdraws the presence.
func (h *Heartbeat) Stop() {
	h.stop()
	<-h.done
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = h.catalog.workers.Delete(ctx, h.catalog.bus.ID) // failing that, it expires
}
