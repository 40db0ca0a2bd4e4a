package agent

import (
	"context"
	"errors"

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
