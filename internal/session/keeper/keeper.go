// Package keeper runs the session machine for one session on one worker. It holds the messages
// that the worker has taken for the session, and keeps the order that makes a crash harmless:
// append, carry out, acknowledge. All I/O goes through [World], so simulations run this same code.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// World is what lies outside one session's machine.
type World interface {
	// Env is asked anew for each decision.
	Env() session.Env
	// Load returns the session as the journal has it now. known is an earlier state, or nil.
	Load(ctx context.Context, known *session.State) (*session.State, error)
	// Append stores the step's record, which follows before, and sets its state's Seq.
	// It returns false if another record got there first.
	Append(ctx context.Context, before *session.State, step session.Step) (bool, error)
	Carry(ctx context.Context, commands []session.Command) error
	// Next returns the session's first message after a sequence that the lane still stores, or nil.
	// The answer takes in at least the messages up to reached, which the lane has delivered.
	Next(ctx context.Context, lane session.Lane, after, reached uint64) (*session.Message, error)
	// Born is when the lane's stream was made.
	Born(lane session.Lane) wire.Instant
}

// Delivery is a stored message that the worker holds. Another worker may hold it too.
type Delivery interface {
	// Key is the same on every delivery of the message.
	Key() string
	// Input is nil for a message that means nothing.
	Input() session.Input
	// Follows reports whether this worker can tell, more cheaply than by [World.Next], that it lacks
	// none of the session's messages between a sequence and this one.
	Follows(ctx context.Context, after uint64) bool
	// Settle acknowledges the message, or with an error gives it back.
	Settle(err error)
}

// Keeper is not safe for concurrent use. After any error it holds nothing and has forgotten its state.
type Keeper struct {
	world World
	state *session.State
	held  []*hold
	// current is set once the journal has confirmed the state since the latest input came.
	current bool
	// wroteLast is set while the last record is this keeper's own, and its carrier is still held.
	wroteLast bool
	// lingering is the message kept only so that reports can be taken directly.
	lingering *hold
	offers    []offer
}

type hold struct {
	Delivery
	key string
	// owes is set if an earlier holder may have left commands undone.
	owes bool
}

type offer struct {
	report session.Report
	answer func(taken bool)
}

// New starts from a cached state, which may be stale. With nil it supposes a new session:
// the first append finds out, which is cheaper than asking.
func New(world World, cached *session.State) *Keeper {
	return &Keeper{world: world, state: cmp.Or(cached, unborn)}
}

// unborn is shared, as no state ever changes.
var unborn = &session.State{}

// State is the latest that the keeper knows.
func (k *Keeper) State() *session.State { return k.state }

// Holding reports whether any message is unsettled.
func (k *Keeper) Holding() bool { return len(k.held) > 0 }

// Driving reports whether this worker must ask the model the question of State's turn.
func (k *Keeper) Driving() bool { return k.holds(k.state.Driver()) }

// Lingering reports whether reports may be offered. The caller ends that with [Keeper.Leave].
func (k *Keeper) Lingering() bool { return k.lingering != nil }

func (k *Keeper) holds(key string) bool {
	return slices.ContainsFunc(k.held, func(h *hold) bool { return h.key == key })
}

// Take acts on a message and settles it, now or when the work that it drives is done.
func (k *Keeper) Take(ctx context.Context, d Delivery) error {
	h := &hold{Delivery: d, key: d.Key()}
	k.held, k.current = append(k.held, h), false
	k.noteDebts()
	var inputs []session.Input
	if in := d.Input(); in != nil {
		inputs = append(inputs, in)
	}
	if m, ok := d.Input().(session.Message); ok {
		stored, err := k.catchUp(ctx, h, m)
		if err != nil {
			return k.Abandon(err)
		}
		if !stored { // erased, or finished by another holder and trimmed
			inputs = nil
		}
	}
	if a, ok := d.Input().(session.Alarm); ok {
		if err := k.admitInTime(ctx, h, a); err != nil {
			return k.Abandon(err)
		}
	}
	return k.settle(ctx, k.commit(ctx, h.key, inputs...))
}

// Answer takes what the model said. An answer that comes too late is dropped.
func (k *Keeper) Answer(ctx context.Context, a session.Answer) error {
	if !k.Driving() {
		return nil
	}
	k.current = false
	return k.settle(ctx, k.commit(ctx, k.state.Driver(), a))
}

// Refresh looks at the journal again, after word that another worker has written to it.
func (k *Keeper) Refresh(ctx context.Context) error { return k.settle(ctx, k.load(ctx)) }

// Offer takes a report that is stored nowhere. answer says, later, whether it reached the journal.
func (k *Keeper) Offer(ctx context.Context, r session.Report, answer func(taken bool)) error {
	if k.lingering == nil || r.Outcome == nil {
		answer(false)
		return nil
	}
	k.offers = append(k.offers, offer{r, answer})
	if awaited, together := k.state.Awaited(); together && len(k.offers) < awaited {
		return nil
	}
	return k.Flush(ctx)
}

// Flush journals the reports on offer without waiting for the rest of their round.
func (k *Keeper) Flush(ctx context.Context) error {
	if len(k.offers) == 0 {
		return nil
	}
	reports := make([]session.Input, len(k.offers))
	for i, o := range k.offers {
		reports[i] = o.report
	}
	// There is no second try after a conflict: the other record may be a Release of this very message.
	carrier := k.lingering.key
	step := k.state.Decide(k.world.Env(), carrier, reports...)
	stored, err := false, error(nil)
	if step.Record != nil {
		stored, err = k.store(ctx, step)
	}
	k.answerOffers(stored)
	if err == nil && stored && step.More {
		err = k.commit(ctx, carrier)
	}
	return k.settle(ctx, err)
}

// Leave stops waiting for reports. Those still to come go through the results stream.
func (k *Keeper) Leave(ctx context.Context) error {
	if err := k.Flush(ctx); err != nil || k.lingering == nil {
		return err
	}
	k.lingering = nil
	k.acknowledge()
	return nil
}

// Abandon gives every message back, and returns the cause.
func (k *Keeper) Abandon(cause error) error {
	k.answerOffers(false)
	for _, h := range k.held {
		h.Settle(cause)
	}
	*k = *New(k.world, nil)
	return cause
}

func (k *Keeper) answerOffers(taken bool) {
	for _, o := range k.offers {
		o.answer(taken)
	}
	k.offers = nil
}

// commit decides until the inputs are in the journal and the session can go no further.
func (k *Keeper) commit(ctx context.Context, carrier string, inputs ...session.Input) error {
	for {
		step := k.state.Decide(k.world.Env(), carrier, inputs...)
		if step.Record == nil && k.current {
			return k.world.Carry(ctx, step.Commands)
		}
		if step.Record == nil { // an input that looks old or unknown may be newer than the cache
			if err := k.load(ctx); err != nil {
				return err
			}
			continue
		}
		stored, err := k.store(ctx, step)
		if err != nil || stored && !step.More {
			return err
		}
		if stored {
			inputs = nil
		}
	}
}

// store appends a step and carries it out. After a conflict it loads the session instead.
func (k *Keeper) store(ctx context.Context, step session.Step) (bool, error) {
	stored, err := k.world.Append(ctx, k.state, step)
	if err != nil {
		return false, err
	}
	if !stored {
		return false, k.load(ctx)
	}
	k.state, k.current, k.wroteLast = step.State, true, true
	return true, k.world.Carry(ctx, step.Commands)
}

func (k *Keeper) load(ctx context.Context) error {
	state, err := k.world.Load(ctx, k.state)
	if err != nil {
		return err
	}
	changed := state.Token != k.state.Token
	k.state, k.current = state, true
	if changed {
		k.wroteLast = false
		k.noteDebts()
	}
	return nil
}

func (k *Keeper) noteDebts() {
	for _, h := range k.held {
		h.owes = h.owes || k.state.Owes(h.key)
	}
}

// ErrStopping is the cause given to Abandon by a worker that is shutting down.
var ErrStopping = errors.New("the worker is stopping")

// settle acknowledges every message that the session no longer depends on.
func (k *Keeper) settle(ctx context.Context, err error) error {
	if err == nil {
		err = k.takeOver(ctx)
	}
	if err != nil {
		return k.Abandon(err)
	}
	k.lingering = nil
	if awaited, _ := k.state.Awaited(); awaited > 0 && k.wroteLast {
		if i := slices.IndexFunc(k.held, func(h *hold) bool { return h.key == k.state.Carrier }); i >= 0 {
			k.lingering = k.held[i]
		}
	}
	k.acknowledge()
	return nil
}

// takeOver finishes what other holders of this keeper's messages have begun.
func (k *Keeper) takeOver(ctx context.Context) error {
	for !k.wroteLast && k.holds(k.state.Carrier) {
		before := k.state
		if err := k.commit(ctx, before.Carrier, session.Release{}); err != nil {
			return err
		}
		if k.state.Token == before.Token {
			break
		}
	}
	for _, h := range k.held {
		if h.owes {
			if err := k.world.Carry(ctx, k.state.Owed(k.world.Env().Session(), h.key)); err != nil {
				return err
			}
			h.owes = false
		}
	}
	return nil
}

func (k *Keeper) acknowledge() {
	if k.lingering == nil {
		k.answerOffers(false)
	}
	k.held = slices.DeleteFunc(k.held, func(h *hold) bool {
		needed := h.key == k.state.Driver() || k.lingering != nil && h.key == k.lingering.key
		if !needed {
			h.Settle(nil)
		}
		return !needed
	})
	// A copy of the carrier that comes after this is acknowledged already, so it must not linger.
	k.wroteLast = k.wroteLast && k.holds(k.state.Carrier)
}
