package agent

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/stack"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	// linger is how long a turn keeps its message for the sake of quick calls, whose results then come directly.
	linger = 200 * time.Millisecond
	// batchLinger is longer. A batch turn so keeps its slot, and a batch cannot flood the skills' queues.
	batchLinger = time.Minute
)

// actor is one session on this worker. It has a goroutine only while it has a job, and another while it asks the model.
type actor struct {
	*worker
	id     wire.Session
	keeper *keeper.Keeper

	// These two are guarded by the lock of sessions.
	jobs    []job
	running bool

	// kept is the state that the store has.
	kept    *session.State
	thought *thought
	// waitingSince is when the keeper began to linger after the record waitingOn.
	waitingOn    uint64
	waitingSince time.Time
	timer        *time.Timer
}

// thought is a question to the model.
type thought struct {
	state  *session.State
	cancel context.CancelFunc
}

func newActor(w *worker, id wire.Session) *actor {
	a := &actor{worker: w, id: id}
	a.keeper = keeper.New(world{w, id}, w.store.Cached(id))
	a.kept = a.keeper.State()
	return a
}

func (a *actor) run() {
	stack.Grow()
	for j := a.sessions.next(a); j != nil; j = a.sessions.next(a) {
		a.do(j)
	}
}

// ask runs beside the actor's jobs, so it touches none of the actor's state.
func (a *actor) ask(ctx context.Context, t *thought) {
	var answer *session.Answer
	defer func() {
		var err error
		if p := recover(); p != nil {
			err = panicked(p)
		}
		a.sessions.postIfActive(a.id, func(a *actor) error {
			if a.thought != t {
				return nil
			}
			if a.endThought(); err != nil {
				return a.keeper.Abandon(err)
			}
			return a.keeper.Answer(a.working, *answer)
		})
	}()
	answer = a.monitor.Think(ctx, a.id, t.state, a.thinker.Think)
}

var errPanic = errors.New("a bug in skillbus")

func panicked(p any) error { return fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack()) }

func (a *actor) do(j job) {
	if err := a.try(j); err != nil && a.stopping.Err() == nil {
		a.log.Error("cannot go on with a session; its messages will come again", append(a.about(), "error", err)...)
	}
	state := a.keeper.State()
	if state != a.kept && !a.keeper.Holding() {
		a.store.Keep(a.id, state)
		a.kept = state
	}
	a.tendThought(state)
	a.tendTimer(state)
}

// about gives the ids for a log line.
func (a *actor) about() []any {
	if t := a.keeper.State(); t != nil && t.Turn != nil {
		return telemetry.About(a.id, t.Turn.ID, t.Turn.TraceParent)
	}
	return []any{"app", a.id.App, "session", a.id.ID}
}

// try keeps one session's trouble from stopping the worker.
func (a *actor) try(j job) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = a.keeper.Abandon(panicked(p))
		}
	}()
	return j(a)
}

func (a *actor) tendThought(state *session.State) {
	if a.thought != nil && (!a.keeper.Driving() || a.thought.state.Turn.Question() != state.Turn.Question()) {
		a.endThought()
	}
	if !a.keeper.Driving() {
		return
	}
	if a.thought == nil {
		ctx, cancel := context.WithCancel(context.Background())
		a.thought = &thought{state, cancel}
		go a.ask(ctx, a.thought)
	}
	if state.Turn.Cancelled {
		a.thought.cancel() // the answer then brings the text so far
	}
}

func (a *actor) endThought() {
	a.thought.cancel()
	a.thought = nil
}

func (a *actor) tendTimer(state *session.State) {
	switch {
	case !a.keeper.Lingering():
		if a.waitingOn = 0; a.timer != nil {
			a.timer.Stop()
		}
	case a.waitingOn == state.Seq:
	case a.timer == nil:
		a.waitingOn, a.waitingSince = state.Seq, time.Now()
		a.timer = time.AfterFunc(linger, func() { a.sessions.postIfActive(a.id, (*actor).tire) })
	default:
		a.waitingOn, a.waitingSince = state.Seq, time.Now()
		a.timer.Reset(linger)
	}
}

// tire ends the lingering, once it has lasted long enough.
func (a *actor) tire() error {
	if !a.keeper.Lingering() {
		return nil
	}
	if a.keeper.State().Turn.Batch && time.Since(a.waitingSince) < batchLinger {
		a.timer.Reset(linger)
		return a.keeper.Flush(a.working)
	}
	return a.keeper.Leave(a.working)
}

func (a *actor) stop() error {
	if err := a.keeper.Leave(a.working); err != nil {
		return err
	}
	a.store.Keep(a.id, a.keeper.State())
	err := a.keeper.Abandon(keeper.ErrStopping)
	a.kept = a.keeper.State()
	return err
}
