package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	// SnapshotLife is how long Redis keeps a snapshot.
	SnapshotLife = 24 * time.Hour

	readTimeout  = 100 * time.Millisecond
	writeTimeout = time.Second
	// saveEvery lets the states of a busy session share one write.
	saveEvery = 500 * time.Millisecond
	maxDue    = 10_000
)

// Snapshots keeps folded sessions in Redis. Nothing depends on them: a snapshot that is missing,
// stale or unreadable costs a replay, and a Redis that hangs is soon left alone.
type Snapshots struct {
	redis   redis.UniversalClient
	breaker *gobreaker.CircuitBreaker[[]byte]
	stop    chan struct{}
	stopped chan struct{}

	mu  sync.Mutex
	due map[wire.Session]*session.State
}

type snapshot struct {
	Format int            `json:"format"`
	State  *session.State `json:"state"`
}

// NewSnapshots starts writing through client, and closes it in the end.
func NewSnapshots(client redis.UniversalClient, log *slog.Logger) *Snapshots {
	s := &Snapshots{redis: client, stop: make(chan struct{}), stopped: make(chan struct{}), due: map[wire.Session]*session.State{}}
	var cause error // of the latest failure; the breaker calls both functions under its lock
	s.breaker = gobreaker.NewCircuitBreaker[[]byte](gobreaker.Settings{
		Timeout:     3 * time.Second,
		ReadyToTrip: func(gobreaker.Counts) bool { return true },
		IsExcluded:  func(err error) bool { return errors.Is(err, context.Canceled) },
		IsSuccessful: func(err error) bool {
			cause = err
			return err == nil || errors.Is(err, redis.Nil)
		},
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("Redis at REDIS_URL is away; sessions load from the journal until it is back", "error", cause)
			} else if to == gobreaker.StateClosed {
				log.Info("Redis is back")
			}
		},
	})
	go s.run()
	return s
}

// SnapshotKey is a session's key in Redis.
func SnapshotKey(s wire.Session) string { return "skillbus:session:" + s.App + ":" + s.ID }

// Read returns the session's snapshot, or nil.
func (s *Snapshots) Read(ctx context.Context, id wire.Session) *session.State {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	data, err := s.breaker.Execute(func() ([]byte, error) { return s.redis.Get(ctx, SnapshotKey(id)).Bytes() })
	var stored snapshot
	if err != nil || wire.Unmarshal(data, &stored) != nil || stored.Format != session.Format {
		return nil
	}
	return stored.State
}

// Save has the state written soon.
func (s *Snapshots) Save(id wire.Session, state *session.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.due) < maxDue {
		s.due[id] = state
	}
}

// Cancel withdraws a Save.
func (s *Snapshots) Cancel(id wire.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.due, id)
}

// Delete removes a snapshot.
func (s *Snapshots) Delete(ctx context.Context, id wire.Session) error {
	s.Cancel(id)
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := s.breaker.Execute(func() ([]byte, error) { return nil, s.redis.Del(ctx, SnapshotKey(id)).Err() })
	return err
}

// Close writes what is due.
func (s *Snapshots) Close() {
	close(s.stop)
	<-s.stopped
	_ = s.redis.Close()
}

// greet reports a wrong address at the start, and gives the first handshake more time than a read has.
func (s *Snapshots) greet() {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	_, _ = s.breaker.Execute(func() ([]byte, error) { return nil, s.redis.Ping(ctx).Err() })
}

func (s *Snapshots) run() {
	defer close(s.stopped)
	defer s.write()
	s.greet()
	tick := time.NewTicker(saveEvery)
	defer tick.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-tick.C:
			s.write()
		}
	}
}

// write may replace another worker's newer snapshot. That is as harmless as any stale one.
func (s *Snapshots) write() {
	s.mu.Lock()
	due := s.due
	s.due = make(map[wire.Session]*session.State, len(due))
	s.mu.Unlock()
	if len(due) == 0 {
		return
	}
	_, _ = s.breaker.Execute(func() ([]byte, error) { // the breaker reports a failure
		pipe := s.redis.Pipeline()
		for id, state := range due {
			pipe.Set(context.Background(), SnapshotKey(id), []byte(wire.JSON(snapshot{session.Format, state})), SnapshotLife)
		}
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		_, err := pipe.Exec(ctx)
		return nil, err
	})
}
