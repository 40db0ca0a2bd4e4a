package agent

import (
	"maps"
	"slices"
	"sync"

	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/wire"
)

// job is work on one session. A session's jobs run one at a time, in the order posted.
type job func(*actor) error

// sessions holds an actor for each session that the worker has a message of.
type sessions struct {
	mu      sync.Mutex
	actors  map[wire.Session]*actor
	stopped bool
	alive   sync.WaitGroup
}

// post gives a job to the session's actor, starting one if need be. A stopped worker calls refuse instead.
func (w *worker) post(id wire.Session, j job, refuse func(error)) {
	s := &w.sessions
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		refuse(keeper.ErrStopping)
		return
	}
	a := s.actors[id]
	if a == nil {
		if s.actors == nil {
			s.actors = map[wire.Session]*actor{}
		}
		a = newActor(w, id)
		s.actors[id] = a
		s.alive.Add(1)
	}
	s.enqueue(a, j)
}

func (s *sessions) postIfActive(id wire.Session, j job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.actors[id]
	if a != nil {
		s.enqueue(a, j)
	}
	return a != nil
}

func (s *sessions) enqueue(a *actor, j job) {
	a.jobs = append(a.jobs, j)
	if !a.running {
		a.running = true
		go a.run()
	}
}

// next returns the actor's next job. With none it returns nil, and its goroutine must end.
// An actor that also holds nothing is dropped.
func (s *sessions) next(a *actor) job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(a.jobs) > 0 {
		j := a.jobs[0]
		a.jobs[0], a.jobs = nil, a.jobs[1:]
		return j
	}
	a.running = false
	if !a.keeper.Holding() {
		delete(s.actors, a.id)
		s.alive.Done()
	}
	return nil
}

// stopAll has every actor give back what it holds, and waits for that.
func (s *sessions) stopAll() {
	s.mu.Lock()
	s.stopped = true
	for _, a := range slices.Collect(maps.Values(s.actors)) {
		s.enqueue(a, (*actor).stop)
	}
	s.mu.Unlock()
	s.alive.Wait()
}
