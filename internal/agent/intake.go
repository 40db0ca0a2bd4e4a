package agent

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/keeper"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

// lane is a stream of requests.
type lane struct {
	*bus.Queue
	id session.Lane
	// topic matches the lane's subjects, and key starts the keys of its messages.
	topic bus.Topic
	key   string
	floor atomic.Pointer[floor]
}

// floor is a sequence up to which all of a stream's messages are acknowledged, and so admitted.
type floor struct {
	seq  uint64
	born wire.Instant
}

func (l *lane) born() wire.Instant { return wire.At(l.Stream().Created()) }

func (l *lane) readFloor(ctx context.Context) {
	born := l.born()
	if info, err := l.Info(ctx); err == nil { // an old floor only costs a lookup
		l.floor.Store(&floor{info.AckFloor.Stream, born})
	}
}

func (w *worker) message(l *lane, m *bus.Stored) session.Message {
	topic, _, _ := bus.Split(m.Subject)
	return session.Message{
		Cursor: session.Cursor{Lane: l.id, Seq: m.Sequence, At: wire.At(m.Time)}, Born: l.born(),
		Control: topic == bus.Control, Body: m.Data, TraceParent: w.monitor.TraceParent(m.Header),
	}
}

// delivery is a held message as the keeper sees it.
type delivery struct {
	msg   *bus.Msg
	key   string
	input session.Input
	lane  *lane
}

func (d *delivery) Key() string          { return d.key + strconv.FormatUint(d.msg.Sequence, 10) }
func (d *delivery) Input() session.Input { return d.input }

func (d *delivery) Follows(ctx context.Context, after uint64) bool {
	if time.Since(d.msg.Time) > tombstoneLife/2 {
		return false // this worker may have been stalled while another erased the session
	}
	if f := d.lane.floor.Load(); f != nil && f.born == d.lane.born() {
		after = max(after, f.seq)
	}
	if d.lane.SawAll(after, d.msg) {
		return true
	}
	_, id, _ := bus.Split(d.msg.Subject)
	return d.lane.Stream().IsNext(ctx, d.lane.topic.Of(id), after, d.msg.Sequence)
}

func (d *delivery) Settle(err error) {
	switch {
	case err == nil:
		d.msg.Ack()
	case errors.Is(err, keeper.ErrStopping), errors.Is(err, context.Canceled):
		d.msg.Nak(0)
	case errors.Is(err, store.ErrNewerFormat), errors.Is(err, errPanic):
		d.msg.Nak(10 * time.Second) // for a worker of another version
	default:
		d.msg.Nak(time.Second)
	}
}

func (w *worker) take(d *delivery) {
	_, id, ok := bus.Split(d.msg.Subject)
	if !ok {
		w.drop(d.msg, errors.New("a wildcard is no name for an app or a session"))
		return
	}
	keep := func() { w.post(id, func(a *actor) error { return a.keeper.Take(w.working, d) }, d.Settle) }
	batch := d.lane != nil && d.lane.id == session.BatchLane
	if home := w.home(id); home != w.Bus.ID && !batch && !d.msg.Passed && !d.msg.Redelivered {
		d.msg.PassTo(home, keep)
		return
	}
	keep()
}

// home is the worker most likely to have a session in memory. Any worker can serve any session,
// but one that moves pays for a conflict and a reload.
func (w *worker) home(id wire.Session) string {
	agents := w.catalog.View().Agents
	if len(agents) < 2 {
		return w.Bus.ID
	}
	return agents[int(catalog.Lot(id.App, id.ID)*float64(len(agents)))]
}

func (w *worker) drop(m *bus.Msg, why error) {
	w.log.Warn("dropped an unusable message", "subject", m.Subject, "sequence", m.Sequence, "error", why)
	m.Ack()
}

func (w *worker) takeMessage(l *lane) func(*bus.Msg) {
	return func(m *bus.Msg) { w.take(&delivery{msg: m, key: l.key, input: w.message(l, &m.Stored), lane: l}) }
}

func (w *worker) takeReport(m *bus.Msg) {
	var r session.Report
	if err := wire.Unmarshal(m.Data, &r); err != nil {
		w.drop(m, err)
		return
	}
	w.release.reported(&r)
	w.take(&delivery{msg: m, key: "r", input: r})
}

func (w *worker) takeAlarm(m *bus.Msg) {
	var t wire.Timer
	if err := wire.Unmarshal(m.Data, &t); err != nil {
		w.drop(m, err)
	} else if t.Tombstone != 0 {
		w.background.Go(func() { w.removeTombstone(m, t) })
	} else {
		w.take(&delivery{msg: m, key: "t", input: session.Alarm(t)})
	}
}

func (w *worker) takeHandoff(h bus.Handoff) {
	var r session.Report
	offer := func(a *actor) error {
		w.release.reported(&r)
		return a.keeper.Offer(w.working, r, h.Answer)
	}
	if wire.Unmarshal(h.Data, &r) != nil || !w.sessions.postIfActive(h.Session, offer) {
		h.Answer(false)
	}
}

func (w *worker) refresh(s bus.Signal) {
	w.sessions.postIfActive(s.Session, func(a *actor) error { return a.keeper.Refresh(w.working) })
}

func (w *worker) forget(s bus.Signal) {
	w.store.Forget(s.Session)
	w.refresh(s)
}
