package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/wire"
)

// worker is one life of an agent worker. It is its keeper's [keeper.World].
type worker struct {
	*run
	slot int
	name string
	dead bool

	keeper  *keeper.Keeper
	cache   *session.State
	mailbox []operation
	// process runs the operations, one at a time.
	process *process
	busy    bool
	// known counts the records that there were when the present operation began.
	known int

	held []*message
	// given holds the messages that the keeper has taken and not given back.
	given   map[*message]bool
	asking  *session.Question
	leaving bool
	// postponed serves the bug carryLate.
	postponed []session.Command
}

type operation func(context.Context, *keeper.Keeper) error

func newWorker(r *run, slot int) *worker {
	return &worker{run: r, slot: slot, name: fmt.Sprint("worker ", slot), given: map[*message]bool{}}
}

func (w *worker) die() {
	w.dead, w.workers[w.slot] = true, newWorker(w.run, w.slot)
	for _, m := range w.held {
		w.giveBack(m)
	}
}

func (w *worker) receive(m *message, first bool) {
	w.held = append(w.held, m)
	w.post(func(ctx context.Context, k *keeper.Keeper) error {
		w.logf("%s takes %s", w.name, m.key)
		w.given[m] = true
		return k.Take(ctx, &delivery{w, m, first})
	})
}

func (w *worker) post(op operation) {
	if w.mailbox = append(w.mailbox, op); !w.busy && !w.dead {
		w.busy = true
		w.spawn(w.name, w.work, w.die)
	}
}

func (w *worker) work(p *process) {
	for w.process = p; len(w.mailbox) > 0; w.mailbox = w.mailbox[1:] {
		if w.keeper == nil {
			w.keeper = keeper.New(w, w.recollect(w.cache))
		}
		w.known = len(w.records)
		if err := w.mailbox[0](context.Background(), w.keeper); err != nil {
			w.logf("%s abandons the session: %v", w.name, err)
		}
		late := w.postponed
		w.postponed = nil
		_ = w.carry(late)
		w.review()
	}
	if k := w.keeper; !k.Holding() && w.chance(0.7) { // else the next message beats the dropping
		if w.keeper = nil; k.State().Seq != 0 {
			w.cache = k.State()
			w.snapshots = append(w.snapshots, wire.JSON(w.cache))
		}
	}
	w.busy = false
}

// recollect returns the state, or else one that is lost or stale and has been through JSON.
func (w *worker) recollect(state *session.State) *session.State {
	if !w.suffers(staleness, w.name) {
		return state
	}
	if len(w.snapshots) == 0 || w.chance(0.3) {
		return nil
	}
	state = &session.State{}
	w.require(wire.Unmarshal(pick(w.run, w.snapshots...), state) == nil, "a snapshot cannot be read")
	return state
}

// review does what the keeper now asks of its worker.
func (w *worker) review() {
	k := w.keeper
	w.require(!k.Holding() || k.Driving() || k.Lingering(), "promise 6: %s holds a message only to wait", w.name)
	if k.Lingering() && !w.leaving {
		w.leaving = true
		w.after(200*time.Millisecond, func() {
			w.post(func(ctx context.Context, k *keeper.Keeper) error {
				w.leaving = false
				return k.Leave(ctx)
			})
		})
	}
	switch turn := k.State().Turn; {
	case !k.Driving():
		w.asking = nil
	case turn.Cancelled:
		w.answer(0, session.Answer{Question: turn.Question(), Message: said("so far")})
	case w.asking == nil || *w.asking != turn.Question():
		w.asking = new(turn.Question())
		w.logf("%s asks the model %v", w.name, *w.asking)
		w.checkQuestion(k.State(), w.known)
		w.answer(w.aWhile()/30, w.model(k.State()))
	}
}

func (w *worker) answer(wait time.Duration, a session.Answer) {
	a.Model = fmt.Sprint(a.Question) // so that the journal shows which question an answer was for
	w.after(wait, func() {
		w.post(func(ctx context.Context, k *keeper.Keeper) error { return k.Answer(ctx, a) })
	})
}

// offer returns whether the worker journaled the report in the time that a skill worker waits.
func (w *worker) offer(p *process, report wire.Report) (taken bool) {
	answered := false
	w.post(func(ctx context.Context, k *keeper.Keeper) error {
		return k.Offer(ctx, session.Report(report), func(yes bool) { answered, taken = true, yes })
	})
	for wait := 4 * time.Millisecond; !answered && wait < time.Second; wait *= 4 {
		p.sleep(wait)
	}
	return taken && !p.suffers(loss, "the answer to an offer")
}

type delivery struct {
	worker *worker
	*message
	first bool
}

func (d *delivery) Key() string          { return d.key }
func (d *delivery) Input() session.Input { return d.input }

func (d *delivery) Follows(_ context.Context, after uint64) bool {
	in := d.input.(session.Message)
	between := d.worker.lanes[in.Lane][min(after, in.Seq-1) : in.Seq-1]
	return d.worker.bug == assumeOrder || d.first && !slices.ContainsFunc(between, func(m *message) bool { return !d.worker.given[m] })
}

func (d *delivery) Settle(err error) {
	w := d.worker
	w.process.step()
	w.logf("%s settles %s: %v", w.name, d.key, err)
	i := slices.Index(w.held, d.message)
	if w.held = slices.Delete(w.held, i, i+1); err == nil || w.bug == acknowledgeFailure {
		w.acknowledge(d.message)
		return
	}
	delete(w.given, d.message)
	w.giveBack(d.message)
}
