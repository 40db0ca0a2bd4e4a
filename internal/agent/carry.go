package agent

import (
	"context"
	"errors"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Carry does the commands in order, except that a round's calls go out together.
func (w world) Carry(ctx context.Context, commands []session.Command) error {
	var writes []*bus.Write
	for _, command := range commands {
		send, ok := command.(session.Send)
		if !ok {
			if err := w.carry(ctx, command); err != nil {
				return err
			}
			continue
		}
		send.Call.Sender = w.Bus.ID
		w.upkeep.NoteCall(send.Call)
		write, err := w.Bus.StartCall(send.Call)
		if err == nil {
			writes = append(writes, write)
		} else if err = w.Bus.StoreReport(ctx, w.id, send.Call.Report(wire.Failure(skill.InputInvalid, "%v", err))); err != nil {
			return err
		}
	}
	for _, write := range writes {
		if _, err := write.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w world) carry(ctx context.Context, command session.Command) error {
	switch c := command.(type) {
	case session.Stop:
		return w.stopCall(ctx, c)
	case session.SetTimer:
		return w.Bus.SetTimer(ctx, w.id, wire.Timer(c))
	case session.ClearTimer:
		return w.Bus.ClearTimer(ctx, w.id, c.Call, c.Approval)
	case session.Nudge:
		w.Bus.Signal(bus.Refresh, bus.Signal{Session: w.id})
	case session.Recall:
		return w.recall(ctx, c.After)
	case session.Alert:
		return w.Bus.Alert(ctx, c.Call, event.Alert{Kind: event.AlertHandoff, Skill: c.Skill,
			App: w.id.App, Session: w.id.ID, Request: c.Request, Call: c.Call,
			Message: c.Skill + " is unavailable, and the user was told that a person will follow up"})
	case session.Settle:
		return w.settle(ctx, c)
	case session.Erase:
		return w.erase(ctx, c.After)
	case session.Complain:
		w.log.Warn("ignored a message", "app", w.id.App, "session", w.id.ID, "error", c.Problem)
	}
	return nil
}

func (w world) stopCall(ctx context.Context, c session.Stop) error {
	interrupt := func() { w.Bus.Signal(bus.StopCall, bus.Signal{Session: w.id, Call: c.Call.ID}) }
	if c.Call.Claim == "" {
		interrupt()
	}
	claim, err := w.Bus.Forestall(ctx, c.Call, wire.Failure(skill.Cancelled, "the call was cancelled before it started"))
	switch {
	case err != nil || c.Call.Claim == "":
		return err
	case claim.Outcome != nil:
		return w.Bus.StoreReport(ctx, w.id, c.Call.Report(*claim.Outcome))
	case c.Interrupt:
		interrupt()
	}
	return nil
}

// settle puts a pending call's outcome in its claim, where equal calls find it. It then sends the
// call again, so that a skill worker, finding it ended, settles the mark before the claim expires.
func (w world) settle(ctx context.Context, s session.Settle) error {
	m, err := w.Bus.Journal.Next(ctx, bus.Journal.Of(w.id), s.After)
	if errors.Is(err, bus.ErrNotFound) {
		return nil // erased meanwhile
	}
	if err != nil {
		return err
	}
	entry, err := w.store.Journal.Decode(ctx, w.id, m.Sequence, m.Data)
	if err != nil {
		return err
	}
	for _, f := range entry.Facts {
		if f.Settled == nil || f.Settled.Call.ID != s.Call {
			continue
		}
		call := f.Settled.Call
		if claim, err := w.endClaim(ctx, call.Claim, f.Settled.Outcome); err != nil || claim.Owner == "" { // or erased
			return err
		}
		call.Dispatch, call.Sender, call.StartBy = call.Dispatch+1, w.Bus.ID, wire.Now().Add(time.Hour)
		write, err := w.Bus.StartCall(&call)
		if err == nil {
			_, err = write.Wait(ctx)
		}
		return err
	}
	return nil
}

// endClaim gives a claim an outcome unless it has a final one, and returns the claim that then stands.
func (w world) endClaim(ctx context.Context, name string, o wire.Outcome) (bus.Claim, error) {
	const envelopeBytes = 2 << 10
	if len(wire.JSON(o)) > w.Bus.MaxBody()-envelopeBytes {
		o = wire.Failure(skill.AlreadyDone, "the same call was made before, and its result is too large to repeat")
	}
	for {
		claim, err := w.Bus.ReadClaim(ctx, w.id, name)
		if err != nil || claim.Outcome != nil && claim.Outcome.Status != skill.StatusPending {
			return claim, err
		}
		claim, err = w.Bus.WriteClaim(ctx, w.id, name, bus.Claim{Outcome: &o, Revision: claim.Revision})
		if !errors.Is(err, bus.ErrConflict) {
			return claim, err
		}
	}
}

// recall announces a stored reply again, without storing it again.
func (w world) recall(ctx context.Context, after uint64) error {
	m, err := w.Bus.Journal.Next(ctx, bus.Journal.Of(w.id), after)
	if errors.Is(err, bus.ErrNotFound) {
		return nil // erased meanwhile
	}
	var reply event.Event
	if err == nil {
		err = wire.Unmarshal(m.Data, &reply)
	}
	if err != nil || reply.Type != event.Reply {
		return err
	}
	return w.Bus.Conn.Publish(bus.Event.Of(w.id), wire.JSON(wire.Repeat{Type: wire.Repeated, Request: reply.Request, Reply: m.Data}))
}
