package session

import (
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Command is work to do once a record is stored. Doing it twice is harmless.
type Command interface{ command() }

type (
	// Send queues a call for its skill's workers.
	Send struct{ Call *wire.Call }
	// Stop keeps a call from starting and reports it cancelled. If it has started, Interrupt
	// says whether to stop it or let it finish.
	Stop struct {
		Call      *wire.Call
		Interrupt bool
	}
	// SetTimer asks for an [Alarm].
	SetTimer wire.Timer
	// ClearTimer withdraws one.
	ClearTimer struct {
		Call     string
		Approval bool
	}
	// Nudge tells the worker that is asking the model to look at the session again.
	Nudge struct{}
	// Recall announces again the reply that follows a sequence of the journal.
	Recall struct{ After uint64 }
	// Alert tells operators of a handoff.
	Alert Handoff
	// Settle tells a once_per mark how its pending call ended.
	Settle Settlement
	// Erase removes from every store what precedes the tombstone, which follows the sequence After.
	Erase struct{ After uint64 }
	// Complain logs a message that was unusable and that no reply can answer.
	Complain struct{ Problem error }
)

func (Send) command()       {}
func (Stop) command()       {}
func (SetTimer) command()   {}
func (ClearTimer) command() {}
func (Nudge) command()      {}
func (Recall) command()     {}
func (Alert) command()      {}
func (Settle) command()     {}
func (Erase) command()      {}
func (Complain) command()   {}

// Owed returns the commands that an earlier holder of the message with this key may have died before carrying out.
func (s *State) Owed(session wire.Session, key string) (commands []Command) {
	for _, c := range s.Calls {
		if c.Cause == key {
			commands = append(commands, s.awaiting(session, c)...)
		}
	}
	for _, h := range s.Handoffs {
		if h.Cause == key {
			commands = append(commands, Alert(h))
		}
	}
	for _, each := range s.Settlements {
		if each.Cause == key {
			commands = append(commands, Settle(each))
		}
	}
	if s.Tombstone != nil && s.Tombstone.Cause == key {
		commands = append(commands, Erase{s.Tombstone.After})
	}
	return commands
}

// Owes reports whether Owed would return anything.
func (s *State) Owes(key string) bool { return len(s.Owed(wire.Session{}, key)) > 0 }

// awaiting returns the commands without which nothing would end the call's present phase.
func (s *State) awaiting(session wire.Session, c *Call) []Command {
	switch {
	case c.Phase == Approving:
		return []Command{SetTimer{Call: c.ID, At: c.Until, Approval: new(s.approvalNeeded(c)), Parentless: c.Parent == ""}}
	case c.Phase == Pending:
		return []Command{SetTimer{Call: c.ID, At: c.Until}}
	case c.Phase == Sent && c.Stopping:
		// The call goes out as well: if its worker has died, only another can say how it ended.
		call := s.outgoing(session, c)
		return []Command{Stop{call, c.Terms.Cancel != skill.CancelWait}, Send{call}}
	case c.Phase == Sent:
		return []Command{Send{s.outgoing(session, c)}}
	}
	return nil
}

func (s *State) approvalNeeded(c *Call) event.Event {
	origin := s.OriginOf(c)
	return event.Event{Type: event.ApprovalNeeded, Request: origin.ID, Call: c.ID, Skill: c.Skill,
		Arguments: c.Arguments, Injected: c.Injected, User: origin.User, Roles: c.Approvers, Expires: c.Until.Time()}
}

func (s *State) outgoing(session wire.Session, c *Call) *wire.Call {
	origin := s.OriginOf(c)
	call := &wire.Call{
		Session: session, Request: origin.ID, ID: c.ID, Dispatch: c.Dispatch,
		Skill: c.Skill, Version: c.Version, Arguments: c.Arguments, StartBy: c.Until,
		Agent: origin.Agent, Batch: origin.Batch, User: origin.User, TraceParent: origin.TraceParent,
		Values: s.Values, Injected: c.Injected, History: s.exchanges(c.Terms.ContextTurns),
	}
	switch {
	case c.Terms.Effectful:
		call.Claim = c.ID // one claim for all dispatches, so that only one of them can run
	case c.Terms.Claimed:
		call.Claim = call.Key()
	}
	if c.Terms.ContextSummary {
		call.Summary = s.Summary
	}
	return call
}

// exchanges returns the last n turns, with each text cut to fit a message.
func (s *State) exchanges(n int) (recent []event.Exchange) {
	for _, p := range s.History[max(len(s.History)-n, 0):] {
		share := (128 << 10) / n
		e := event.Exchange{Reply: wire.Prefix(p.Messages[len(p.Messages)-1].Text, share)}
		if first := p.Messages[0]; first.Role == chat.User {
			e.Message = wire.Prefix(first.Text, share)
		}
		recent = append(recent, e)
	}
	return recent
}
