package client

import (
	"context"
	"errors"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Control returns once a control message is stored. The session's events say what came of it;
// one that names nothing open is ignored.
func (s Session) Control(ctx context.Context, c event.Control) error {
	if err := s.check(); err != nil {
		return err
	}
	body, err := wire.Marshal(c)
	if err == nil {
		_, err = event.ParseControl(body)
	}
	if err == nil && c.Action == event.Complete {
		err = checkEnvelope(c.Result)
	}
	if err != nil {
		return invalid(err)
	}
	_, err = s.client.bus.Inbox.Offer(ctx, bus.Control.Of(s.name), nil, body)
	return err
}

func checkEnvelope(envelope []byte) error {
	var r skill.Result
	if wire.Unmarshal(envelope, &r) != nil || r.Status != skill.StatusOK && r.Status != skill.StatusError {
		return errors.New(`the result must be like {"status":"ok","data":...} or {"status":"error","error_code":"...","message":"..."}`)
	}
	return nil
}

// Approve lets a call that waits for approval run. by may be nil unless the skill names approvers' roles.
func (s Session) Approve(ctx context.Context, call string, by *event.User) error {
	return s.Control(ctx, event.Control{Action: event.Approve, Call: call, By: by})
}

// Deny refuses a call that waits for approval. The model is told the reason.
func (s Session) Deny(ctx context.Context, call string, by *event.User, reason string) error {
	return s.Control(ctx, event.Control{Action: event.Deny, Call: call, By: by, Reason: reason})
}

// Cancel ends a request, running or queued.
func (s Session) Cancel(ctx context.Context, request string) error {
	return s.Control(ctx, event.Control{Action: event.Cancel, Request: request})
}

// CancelTask stops a task.
func (s Session) CancelTask(ctx context.Context, call string) error {
	return s.Control(ctx, event.Control{Action: event.Cancel, Call: call})
}

// Complete finishes a call that its skill left pending.
func (s Session) Complete(ctx context.Context, call string, result skill.Result) error {
	envelope, err := wire.Marshal(result)
	if err != nil {
		return invalid(err)
	}
	return s.Control(ctx, event.Control{Action: event.Complete, Call: call, Result: envelope})
}

// Feedback rates a reply. Higher is better; the scale is the app's.
func (s Session) Feedback(ctx context.Context, request string, score float64, reason string) error {
	return s.Control(ctx, event.Control{Action: event.Feedback, Request: request, Score: &score, Reason: reason})
}

// Erase has the session's work cancelled and the session removed from every store.
func (s Session) Erase(ctx context.Context) error {
	return s.Control(ctx, event.Control{Action: event.Erase})
}
