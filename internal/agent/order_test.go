package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

func TestTurnsKeepTheirOrderOnSeveralWorkers(t *testing.T) {
	b := newBed(t)
	charge := b.Skill("charge", "side_effects: write\napproval: none", nil)
	b.Deploy("", charge)
	b.Agent("")
	b.Agent("")
	const sessions, each = 10, 8
	var callers sync.WaitGroup
	for s := range sessions {
		callers.Go(func() {
			var want, got []string
			var lane []client.Option
			if s%2 == 1 {
				lane = append(lane, client.Batch())
			}
			for i := range 2 * each { // each request goes twice
				id := fmt.Sprint(i / 2)
				want = append(want, id)
				if _, err := b.Session(fmt.Sprint(s)).Submit(b.Ctx, event.Request{ID: id, Message: testbed.Calling(id, "charge")}, lane...); err != nil {
					t.Error(err)
				}
			}
			for e, err := range b.Session(fmt.Sprint(s)).Watch(b.Ctx, 0) {
				if e.Type == event.Reply {
					got = append(got, e.Request)
				}
				if err != nil || len(got) == each {
					break
				}
			}
			if !slices.Equal(got, slices.Compact(want)) {
				t.Errorf("session %d was answered in the order %v", s, got)
			}
		})
	}
	callers.Wait()
	if charge.Runs.Load() != sessions*each {
		t.Errorf("%d charges for %d requests", charge.Runs.Load(), sessions*each)
	}
}

func TestOnBusy(t *testing.T) {
	b, g := newBed(t), newGate()
	b.Deploy("", b.Skill("slow", "", g.run))
	b.Submit("s", event.Request{ID: "a", Message: testbed.Calling("x", "slow")})
	<-g.started
	fails(t, b.Ask("s", event.Request{Message: "hello", OnBusy: event.Reject}), event.Rejected, event.Busy)
	b.Shows(b.Ask("s", event.Request{Message: "hello", OnBusy: event.Interrupt}), "results")
	<-g.stopped
	if reply := b.Await("s", event.Reply, "a"); reply.Status != event.Cancelled {
		t.Errorf("the interrupted turn: %s", wire.JSON(reply))
	}
}

// stall makes the model stream one word of its first answer and then hang until the test ends.
func stall(b *testbed.Bed) (asked <-chan struct{}) {
	first := make(chan struct{})
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		b.Model.Override(nil)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Once upon"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
		close(first)
		<-b.Ctx.Done()
		return true
	})
	return first
}

func TestCancelKeepsTheTextAlreadyStreamed(t *testing.T) {
	b := newBed(t)
	b.Deploy("")
	b.Agent("")
	stall(b)
	reply := b.Ask("s", event.Request{ID: "a", Message: "tell a story"}, client.OnDelta(func(event.Delta) {
		b.Must(b.Session("s").Cancel(b.Ctx, "a"))
	}))
	if reply.Status != event.Cancelled || reply.Text != "Once upon" {
		t.Errorf("the cancelled turn: %s", wire.JSON(reply))
	}
	b.Shows(b.Say("s", "go on"), "results")
}

func TestACancelNeverOvertakesItsRequest(t *testing.T) {
	b := newBed(t)
	b.Deploy("")
	b.Agent("")
	for i := range 20 {
		var lane []client.Option
		if i%2 == 1 {
			lane = append(lane, client.Batch())
		}
		b.Submit(fmt.Sprint(i), event.Request{ID: "a", Message: modeltest.Script{DelayMS: 100_000}.Message()}, lane...)
		b.Must(b.Session(fmt.Sprint(i)).Cancel(b.Ctx, "a"))
	}
	for i := range 20 {
		if reply := b.Await(fmt.Sprint(i), event.Reply, "a"); reply.Status != event.Cancelled {
			t.Errorf("session %d: %s", i, wire.JSON(reply))
		}
	}
}

func TestCancelWaitsForAWriteUnderWay(t *testing.T) {
	b, g := newBed(t), newGate()
	b.Deploy("", b.Skill("charge", "side_effects: write\napproval: none", g.run))
	b.Submit("s", event.Request{ID: "a", Skill: "charge", Arguments: text("x")})
	<-g.started
	b.Must(b.Session("s").Cancel(b.Ctx, "a"))
	fails(t, b.Ask("s", event.Request{Message: "done yet?", OnBusy: event.Reject}), event.Rejected, event.Busy)
	close(g.open)
	if reply := b.Await("s", event.Reply, "a"); reply.Status != event.Cancelled || string(reply.Data) != `"through:x"` {
		t.Errorf("the cancelled write: %s", wire.JSON(reply))
	}
}

func TestAStoppedWorkersTurnGoesOnElsewhereUnderAHigherAttempt(t *testing.T) {
	b := newBed(t)
	stop := b.Deploy("")
	stall(b)
	var attempts []int
	reply := b.Ask("s", event.Request{Message: "tell a story"}, client.OnDelta(func(d event.Delta) {
		if attempts = append(attempts, d.Attempt); len(attempts) == 1 {
			b.Agent("")
			stop()
		}
	}))
	if b.Shows(reply, "results"); attempts[1] <= attempts[0] {
		t.Errorf("attempts %v", attempts)
	}
}

func TestASessionGoesOnWhenTheInboxIsMadeAnew(t *testing.T) {
	b := newBed(t)
	b.Deploy("")
	for range 3 {
		b.Say("s", "hello")
	}
	b.Must(b.Bus.JS.DeleteStream(b.Ctx, b.Bus.Inbox.Name()))
	b.Must(b.Bus.Ensure(b.Ctx, b.Bus.Inbox))
	b.Shows(b.Say("s", "still there?"), "results")
}
