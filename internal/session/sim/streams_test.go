package sim

import (
	"slices"
	"strconv"
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

// streams is what NATS stores.
type streams struct {
	// records holds all that was ever appended, by sequence from 1. The first purged of them are gone.
	records  []*store.Entry
	purged   int
	lanes    [2][]*message
	messages []*message
	timers   map[timerName]*session.SetTimer
}

type timerName struct {
	call     string
	approval bool
}

func newStreams() streams { return streams{timers: map[timerName]*session.SetTimer{}} }

// message is in a queue: an input for the agent workers, or a call for the skill workers.
type message struct {
	key   string
	at    wire.Instant
	input session.Input
	call  *wire.Call
	// sender is the worker that may take the call's outcome directly.
	sender *worker
	// A message is done once any holder acknowledges it, and gone once it is trimmed or purged.
	done, gone bool
	deliveries int
	// copies counts the deliveries that are on their way or held.
	copies int
}

func (r *run) enqueue(kind string, m *message) {
	m.key, m.at = kind+strconv.Itoa(len(r.messages)+1), r.Clock
	r.messages = append(r.messages, m)
	r.deliver(m)
}

func (r *run) publish(lane session.Lane, control bool, body []byte) {
	cursor := session.Cursor{Lane: lane, Seq: uint64(len(r.lanes[lane]) + 1), At: r.Clock}
	m := &message{input: session.Message{Cursor: cursor, Born: r.began, Control: control, Body: body}}
	r.lanes[lane] = append(r.lanes[lane], m)
	r.enqueue([]string{"inbox", "batch"}[lane], m)
	r.logf("caller publishes %s: %s", m.key, body)
}

func (r *run) storeReport(report wire.Report) {
	m := &message{input: session.Report(report)}
	r.enqueue("result", m)
	r.logf("stored %s: %s", m.key, lazyJSON{report})
	if r.suffers(duplicate, m.key) {
		r.after(r.aWhile(), func() { r.storeReport(report) })
	}
}

// deliver hands out a copy of a message. Once on its way, a copy arrives even if the message is done by then.
func (r *run) deliver(m *message) {
	if m.done {
		return
	}
	m.deliveries++
	m.copies++
	first, wait := m.deliveries == 1, r.briefly()
	if r.suffers(delay, m.key) {
		wait = r.aWhile()
	}
	r.after(wait, func() {
		if m.call != nil {
			r.serve(m)
		} else {
			pick(r, r.workers...).receive(m, first)
		}
	})
	if r.suffers(duplicate, m.key) {
		r.after(r.aWhile()/10, func() { r.deliver(m) })
	}
}

func (r *run) giveBack(m *message) {
	m.copies--
	r.after(r.aWhile()/10, func() { r.deliver(m) })
}

func (r *run) acknowledge(m *message) {
	if r.suffers(loss, "the acknowledgement of "+m.key) {
		r.giveBack(m)
		return
	}
	m.copies--
	m.done = true
	if in, ok := m.input.(session.Message); ok {
		r.after(r.aWhile(), func() {
			for i := 0; i < int(in.Seq) && r.lanes[in.Lane][i].done; i++ {
				r.lanes[in.Lane][i].gone = true
			}
		})
	}
}

func (r *run) setTimer(t session.SetTimer) {
	name := timerName{t.Call, t.Approval != nil}
	r.timers[name] = &t
	r.after(max(t.At.Time().Sub(r.Clock.Time()), 0)+r.aWhile(), func() {
		if r.timers[name] != &t {
			return
		}
		delete(r.timers, name)
		fire := func() { r.enqueue("alarm", &message{input: session.Alarm(t)}) }
		if fire(); r.suffers(duplicate, "a timer") {
			r.after(r.aWhile(), fire)
		}
	})
}

func (r *run) lastSeq() uint64 {
	if r.purged == len(r.records) {
		return 0
	}
	return uint64(len(r.records))
}

// erase purges what precedes a tombstone. Any purge may take with it the message that the eraser
// holds, so the first step is to have all of it done again later, with the tombstone itself.
func (p *process) erase(e session.Erase) {
	tombstone := p.records[e.After]
	cursors := tombstone.Facts[0].Checkpoint.State.Admitted
	purges := []func(){
		func() { p.purged = max(p.purged, int(e.After)) },
		func() {
			purge(p.messages, func(m *message) bool { _, is := m.input.(session.Report); return is && m.at < tombstone.At })
		},
		func() { purge(p.lanes[session.BatchLane][:cursors[session.BatchLane].Seq], nil) },
		func() { purge(p.lanes[session.ChatLane][:cursors[session.ChatLane].Seq], nil) },
	}
	p.after(10*time.Second, func() {
		for _, again := range purges {
			again()
		}
		p.dropTombstone(tombstone, p.Clock)
	})
	for _, next := range purges {
		p.step()
		next()
	}
}

func purge(messages []*message, only func(*message) bool) {
	for _, m := range messages {
		if only == nil || only(m) {
			m.done, m.gone = true, true
		}
	}
}

// dropTombstone holds the one thing that the simulation assumes of time: a tombstone outlasts what
// workers had read before the purge. One that stalls for longer can admit an erased request again.
func (r *run) dropTombstone(tombstone *store.Entry, purgedAt wire.Instant) {
	if slices.ContainsFunc(r.messages, func(m *message) bool { return m.input != nil && m.copies > 0 && m.at <= purgedAt }) {
		r.after(10*time.Second, func() { r.dropTombstone(tombstone, purgedAt) })
		return
	}
	r.logf("tombstone %d is purged", tombstone.Seq)
	r.purged = max(r.purged, int(tombstone.Seq))
}

// lazyJSON is encoded only if it is printed.
type lazyJSON struct{ value any }

func (l lazyJSON) String() string { return string(wire.JSON(l.value)) }
