package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
)

// settling is how long the others get to be heard again after a gap: two heartbeats.
const settling = bus.PresenceLife / 2

// liveness judges whether a claim's owner is dead. What silences heartbeats, such as a NATS
// restart, silences this worker's too, so it judges only after a spell of hearing its own.
type liveness struct {
	bus     *bus.Bus
	catalog *catalog.Catalog

	mu          sync.Mutex
	steadySince time.Time
	checked     time.Time
	reconnected <-chan struct{}
}

// steady reports whether that spell has passed. It must be called every [tendEvery]: a longer gap
// means that this process was paused.
func (l *liveness) steady() bool {
	heard := l.bus.Conn.IsConnected() && l.catalog.View().Alive(l.bus.ID)
	l.mu.Lock()
	defer l.mu.Unlock()
	now, reconnected := time.Now(), l.bus.Reconnected()
	if !heard || reconnected != l.reconnected || now.Sub(l.checked) > bus.PresenceLife {
		l.steadySince = now
	}
	l.checked, l.reconnected = now, reconnected
	return now.Sub(l.steadySince) >= settling
}

func (l *liveness) dead(ctx context.Context, c bus.Claim) bool {
	if time.Since(c.At.Time()) < bus.PresenceLife || l.catalog.View().Alive(c.Owner) || !l.steady() {
		return false
	}
	// A watch can fall behind unnoticed, so the store has the last word.
	workers, err := l.bus.WorkersBucket(ctx)
	if err == nil {
		_, err = workers.Get(ctx, c.Owner)
	}
	return errors.Is(err, jetstream.ErrKeyNotFound)
}
