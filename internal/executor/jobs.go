package executor

import (
	"errors"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Why a call is interrupted.
var (
	errCallStopped   = errors.New("the call was cancelled")
	errWorkerStopped = errors.New("the worker is stopping")
)

// rememberedStops bounds the stop signals kept for calls that have not arrived yet.
const rememberedStops = 10_000

// jobs are the calls that this worker holds.
type jobs struct {
	mu      sync.Mutex
	held    map[jobKey]*job
	stopped *simplelru.LRU[bus.Signal, struct{}]
}

// jobKey is the same for deliveries that must not run side by side.
type jobKey struct {
	session  wire.Session
	name     string
	dispatch int
}

func (j *job) key() jobKey {
	if j.claim != nil {
		return jobKey{session: j.Session, name: j.claim.name}
	}
	return jobKey{j.Session, j.ID, j.Dispatch}
}

func newJobs() *jobs {
	stopped, _ := simplelru.NewLRU[bus.Signal, struct{}](rememberedStops, nil) // fails only for a size under 1
	return &jobs{held: map[jobKey]*job{}, stopped: stopped}
}

// add returns false if the worker holds the call already.
func (s *jobs) add(j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[j.key()] != nil {
		return false
	}
	s.held[j.key()] = j
	if s.stopped.Contains(bus.Signal{Session: j.Session, Call: j.ID}) {
		j.interrupt(errCallStopped)
	}
	return true
}

func (s *jobs) remove(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[j.key()] == j {
		delete(s.held, j.key())
	}
}

// stop interrupts the call that a signal names, now or when it arrives.
func (s *jobs) stop(signal bus.Signal) {
	s.mu.Lock()
	s.stopped.Add(signal, struct{}{})
	s.mu.Unlock()
	s.interrupt(errCallStopped, func(j *job) bool { return j.ID == signal.Call && j.Session == signal.Session })
}

func (s *jobs) interrupt(cause error, chosen func(*job) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.held {
		if chosen(j) {
			j.interrupt(cause)
		}
	}
}
