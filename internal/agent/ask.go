package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// askWait is how long a reply is awaited for a caller of the ask subject. The turn itself goes on.
const askWait = 10 * time.Minute

// serveAsk answers the ask subject, as a client on the caller's behalf.
func (w *worker) serveAsk() (*nats.Subscription, error) {
	waiting := make(chan struct{}, w.Concurrency)
	return w.Bus.Conn.QueueSubscribe(bus.Ask.Of(bus.AnySession), bus.AgentConsumer, func(m *nats.Msg) {
		if !bus.IsInbox(m.Reply) {
			w.log.Warn("ignored a request on the ask subject with no _INBOX reply subject", "subject", m.Subject)
			return
		}
		request, err := event.ParseRequest(m.Data)
		respond := func(reply event.Event) { _ = m.Respond(wire.JSON(reply)) } // the caller may have left
		reject := func(code string, err error) {
			respond(event.Event{Type: event.Reply, Request: request.ID, Status: event.Rejected,
				Error: &event.Error{Code: code, Message: err.Error()}, Metadata: request.Metadata})
		}
		if err != nil {
			reject(event.RequestInvalid, err)
			return
		}
		select {
		case waiting <- struct{}{}:
		default:
			reject(event.Busy, fmt.Errorf("this worker already has %d callers waiting on the ask subject", cap(waiting)))
			return
		}
		w.background.Go(func() {
			defer func() { <-waiting }()
			reply, err := w.ask(m, request)
			if refused, ok := errors.AsType[*event.Error](err); ok {
				reject(refused.Code, errors.New(refused.Message))
			} else if errors.Is(err, client.ErrFull) {
				reject(event.QuotaExceeded, err)
			} else if err == nil {
				respond(reply)
			}
		})
	})
}

func (w *worker) ask(m *nats.Msg, r event.Request) (event.Event, error) {
	ctx, cancel := context.WithTimeout(w.working, askWait)
	defer cancel()
	_, id, _ := bus.Split(m.Subject) // the client refuses a wildcard
	return w.client.Session(id.App, id.ID).Ask(ctx, r, client.TraceParent(w.monitor.TraceParent(m.Header)), client.LeaveData())
}
