package executor

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/sony/gobreaker/v2"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// version is this worker's end of one skill version's queue. It outlasts reloads of the skill.
type version struct {
	queue   *bus.Queue
	mirrors *nats.Subscription
	shadows chan struct{}
	// pause ends the pull loop, and is nil while there is none. paused closes when the loop has ended.
	pause  context.CancelFunc
	paused chan struct{}

	mu sync.Mutex
	// service is nil once the version is withdrawn. Only tend changes it.
	service *service
}

// service is one load of a skill, with what the worker has learned of it.
type service struct {
	*Skill
	// serial tells its cached results from those of any other.
	serial int
	// perSession is set if the manifest passes the session's name on, so that results depend on it.
	perSession bool
	breaker    *breaker
	lastSlow   atomic.Int64
	calls      sync.WaitGroup
}

// start runs f beside the others, with the skill as it is now loaded, unless it is withdrawn.
func (v *version) start(f func(*service)) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.service
	if s != nil {
		s.calls.Go(func() { f(s) })
	}
	return s != nil
}

// serve makes s the skill that its version's calls go to from now on.
func (w *worker) serve(s *Skill) error {
	w.loads++
	next := &service{Skill: s, serial: w.loads,
		perSession: s.Cache > 0 && bytes.Contains(wire.JSON(s.Run), []byte("context.session_id")),
		breaker:    newBreaker(s.Breaker, w.poke, func(state gobreaker.State) { w.noteBreaker(s, state) })}
	if v := w.versions[s.ref]; v != nil {
		v.queue.Resize(s.Concurrency)
		w.replace(v, next)
		return nil
	}
	v := &version{queue: w.bus.CallQueue(s.Name, s.Version, s.Concurrency), shadows: make(chan struct{}, shadowSlots), service: next}
	w.versions[s.ref] = v
	var err error
	v.mirrors, err = w.bus.OnMirror(s.Name, s.Version, func(c *wire.Call, answer func(wire.Mirrored)) { w.mirror(v, c, answer) })
	return err
}

// replace closes the old skill once its calls have ended.
func (w *worker) replace(v *version, next *service) {
	v.mu.Lock()
	old := v.service
	v.service = next
	v.mu.Unlock()
	w.busy.Go(func() {
		old.calls.Wait()
		old.breaker.close()
		w.close(old.Skill)
	})
}

func (w *worker) close(s *Skill) {
	if err := s.Close(); err != nil {
		w.log.Warn("cannot close a skill", "skill", s.ref, "error", err)
	}
}

// withdraw takes no more calls for a version. Those that are running finish.
func (w *worker) withdraw(v *version) {
	delete(w.versions, v.service.ref)
	w.pull(v, false)
	_ = v.mirrors.Unsubscribe() // fails only when the connection is closed already
	w.replace(v, nil)
}

// pull starts or ends the loop that takes a version's calls.
func (w *worker) pull(v *version, on bool) {
	if on == (v.pause != nil) {
		return
	}
	if !on {
		v.pause()
		v.pause = nil
		return
	}
	ctx, pause := context.WithCancel(w.serving)
	previous, paused := v.paused, make(chan struct{})
	v.pause, v.paused = pause, paused
	w.busy.Go(func() {
		defer close(paused)
		if previous != nil {
			<-previous
		}
		_ = bus.Persist(ctx, w.log, "cannot take calls", func() error {
			return v.queue.Run(ctx, func(m *bus.Msg) {
				if !v.start(func(s *service) { w.receive(s, m) }) {
					m.Nak(0)
				}
			})
		})
	})
}
