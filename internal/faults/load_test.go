//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	sessions     = 31
	requestEvery = 25 * time.Millisecond
	// recovery is the limit where nothing is promised but that work goes on.
	recovery = time.Minute
)

// load keeps turns under way at every stage. Request n, whose id is n, looks something up and then
// makes an effectful call: in turn a charge, a refund that is approved, and a refund that is denied.
type load struct {
	*rig
	stored     atomic.Int64
	stopAsking func()

	mu      sync.Mutex
	replied map[int]bool
}

func effectOf(n int) (skill string, allowed bool) {
	if n%3 == 0 {
		return "charge", true
	}
	return "refund", n%3 == 1
}

func (l *load) sessionOf(n int) client.Session {
	return l.client.Session(app, fmt.Sprint("s", n%sessions))
}

// startLoad returns once the first replies are in.
func (r *rig) startLoad() *load {
	l := &load{rig: r, replied: map[int]bool{}}
	l.stopAsking = r.background(l.ask)
	r.background(l.answerApprovals)
	r.t.Cleanup(l.explainFailure)
	l.flows()
	return l
}

// explainFailure shows where the oldest request without a reply got stuck.
func (l *load) explainFailure() {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for l.replied[n] {
		n++
	}
	if !l.t.Failed() || n >= int(l.stored.Load()) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	state, err := store.Journal{Bus: l.bus}.Load(ctx, wire.Session{App: app, ID: l.sessionOf(n).ID()}, nil)
	if l.t.Logf("request %d is stuck; loading its session gives the error %v", n, err); err == nil {
		l.t.Logf("its last record is %d, of %s\nturn: %s\ncalls: %s", state.Seq, state.At.Time(), wire.JSON(state.Turn), wire.JSON(state.Calls))
	}
}

func (r *rig) background(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

func (l *load) ask(ctx context.Context) {
	for n := 0; ctx.Err() == nil; n++ {
		effect, _ := effectOf(n)
		id := strconv.Itoa(n)
		if testbed.Poll(l.ctx, func() error {
			_, err := l.sessionOf(n).Submit(l.ctx, event.Request{ID: id, Message: testbed.Calling(id, "lookup", effect)})
			return err
		}) == nil {
			l.stored.Add(1)
		}
		time.Sleep(requestEvery)
		_ = testbed.Poll(ctx, func() error { return l.hasRoom(n) })
	}
}

// hasRoom keeps a slow machine from building a backlog that would be taken for a slow takeover.
func (l *load) hasRoom(sent int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent-len(l.replied) > 2*sessions {
		return errors.New("too many requests are under way")
	}
	return nil
}

// answerApprovals follows the journal, and also collects the replies.
func (l *load) answerApprovals(ctx context.Context) {
	for after := uint64(0); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		for m, err := range l.bus.Journal.Walk(ctx, bus.Journal.Of(bus.AnySession), after) {
			if err != nil || l.see(ctx, m) != nil {
				break
			}
			after = m.Sequence
		}
	}
}

func (l *load) see(ctx context.Context, m *bus.Stored) error {
	var e event.Event
	if err := wire.Unmarshal(m.Data, &e); err != nil {
		return err
	}
	n, _ := strconv.Atoi(e.Request)
	switch _, allowed := effectOf(n); {
	case e.Type == event.Reply:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.replied[n] = true
	case e.Type != event.ApprovalNeeded:
	case allowed:
		return l.sessionOf(n).Approve(ctx, e.Call, nil)
	default:
		return l.sessionOf(n).Deny(ctx, e.Call, nil, "no")
	}
	return nil
}

// answers wants the first n requests answered within the limit.
func (l *load) answers(n int, limit time.Duration) {
	l.t.Helper()
	l.until(limit, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i := range n {
			if !l.replied[i] {
				return fmt.Errorf("request %d has no reply; %d of %d have", i, len(l.replied), l.stored.Load())
			}
		}
		return nil
	})
}

// survives does the harm, and wants every request that was stored before it answered within the limit.
func (l *load) survives(what string, limit time.Duration, harm func()) {
	l.t.Helper()
	n, began := int(l.stored.Load()), time.Now()
	harm()
	l.answers(n, limit-time.Since(began))
	l.t.Logf("%s: the turns under way were answered within %s", what, time.Since(began).Round(100*time.Millisecond))
	l.flows()
}

// flows returns once some requests that are not stored yet have been answered.
func (l *load) flows() {
	l.t.Helper()
	l.answers(int(l.stored.Load())+10, recovery)
}

// finish ends the load and checks the guarantees. Only a fault that hits a skill worker excuses an unknown outcome.
func (l *load) finish(mayBeUnknown bool) {
	t := l.t
	t.Helper()
	l.stopAsking()
	stored := int(l.stored.Load())
	l.answers(stored, recovery)
	l.until(recovery, l.drained) // a second reply would come of a late redelivery

	next, unknown := map[int]int{}, 0
	for _, reply := range l.storedReplies() {
		n, _ := strconv.Atoi(reply.Request)
		if want := n%sessions + next[n%sessions]*sessions; n != want {
			t.Fatalf("a session's next reply is to request %d, want %d", n, want)
		}
		next[n%sessions]++
		effect, allowed := effectOf(n)
		runs := l.ran(effect, reply.Request)
		shows := func(text string) bool { return strings.Contains(reply.Text, text) }
		var right bool
		switch {
		case !allowed:
			right = runs == 0 && shows("denied")
		case shows("outcome_unknown"):
			right = runs <= 1 && mayBeUnknown
			unknown++
		default:
			right = runs == 1 && shows(effect+":"+reply.Request+`"`)
		}
		if !right || reply.Status != event.OK || !shows("lookup:"+reply.Request+`"`) {
			t.Errorf("request %d ran its %s %d times, and its reply is %.400s", n, effect, runs, wire.JSON(reply))
		}
	}
	if n := l.model.Refused.Load(); n > 0 {
		t.Errorf("%d histories sent to the model were ill formed", n)
	}
	t.Logf("%d requests, each with one reply, in order; %d calls with an unknown outcome", stored, unknown)
}

// storedReplies reads the whole journal anew, so that it also notices a reply that was seen and then lost.
func (l *load) storedReplies() (replies []event.Event) {
	l.t.Helper()
	l.until(recovery, func() error {
		replies = nil
		for m, err := range l.bus.Journal.Walk(l.ctx, bus.Journal.Of(bus.AnySession), 0) {
			var e event.Event
			if err == nil {
				err = wire.Unmarshal(m.Data, &e)
			}
			if err != nil {
				return err
			}
			if e.Type == event.Reply {
				replies = append(replies, e)
			}
		}
		return nil
	})
	if len(replies) != int(l.stored.Load()) {
		l.t.Errorf("%d requests have %d replies", l.stored.Load(), len(replies))
	}
	return replies
}
