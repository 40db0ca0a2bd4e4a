package bus_test

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestAMessageIsPassedOnlyToAWorkerWithRoom(t *testing.T) {
	t.Parallel()
	from, ctx := bustest.New(t), t.Context()
	to := bustest.Connect(t, from.Conn.ConnectedUrl())
	passed := make(chan *bus.Msg, 3)
	_, err := to.Inbox.Queue("test", "", 1).OnPassed(ctx, func(m *bus.Msg) { passed <- m })
	must(t, errors.Join(err, to.Conn.Flush()))
	source := from.Inbox.Queue("test", "", 3)
	pulled := consume(t, source)

	kept := make(chan string, 3)
	for _, step := range [][2]string{{"first", to.ID}, {"no room", to.ID}, {"no worker", "gone"}} {
		_, err := from.Inbox.Publish(ctx, bus.Chat.Of(talk), nats.Header{"traceparent": {"t"}}, []byte(step[0]))
		must(t, err)
		(<-pulled).PassTo(step[1], func() { kept <- step[0] })
		if step[0] != "first" && <-kept != step[0] {
			t.Errorf("%s: another message was kept", step[0])
		}
	}
	m := <-passed
	if string(m.Data) != "first" || m.Subject != bus.Chat.Of(talk) || m.Header.Get("traceparent") != "t" || m.Sequence != 1 || source.Busy() != 2 {
		t.Errorf("passed %+v, leaving %d held", m, source.Busy())
	}
	m.Nak(0) // the new holder settles it
	if again := <-pulled; again.Sequence != 1 {
		t.Errorf("message %d came again", again.Sequence)
	}
}

func TestEachReportOfABundleIsTakenOrStored(t *testing.T) {
	t.Parallel()
	const calls = 300
	worker, ctx := bustest.New(t), t.Context()
	agent := bustest.Connect(t, worker.Conn.ConnectedUrl())
	// Some reports are larger than a bundle, and a few of them together larger than a message.
	outcome := func(n int) wire.Outcome {
		return wire.Outcome{Result: skill.Result{Status: skill.StatusOK, Summary: strings.Repeat("x", n%30/29*400<<10)}}
	}
	_, err := agent.OnHandoff(func(h bus.Handoff) {
		var r wire.Report
		err := wire.Unmarshal(h.Data, &r)
		n, _ := strconv.Atoi(r.Call)
		if err != nil || h.Session != (wire.Session{App: "shop", ID: r.Call}) || r.Outcome.Summary != outcome(n).Summary {
			t.Errorf("session %s got %.80s: %v", h.Session, h.Data, err)
		}
		go h.Answer(n%3 != 0)
	})
	must(t, errors.Join(err, agent.Conn.Flush()))
	must(t, worker.Conn.Publish("skillbus.handoff."+agent.ID, []byte("\x7fnot a bundle")))

	var finishing sync.WaitGroup
	for n := range calls {
		finishing.Go(func() {
			call := &wire.Call{Session: wire.Session{App: "shop", ID: strconv.Itoa(n)}, ID: strconv.Itoa(n), Sender: agent.ID}
			if err := worker.Finish(ctx, call, outcome(n)); err != nil {
				t.Error(err)
			}
		})
	}
	finishing.Wait()
	info, err := worker.Results.Info(ctx, bus.Result.Of(bus.AnySession))
	must(t, err)
	for n := range calls {
		if stored := info.State.Subjects[bus.Result.Subject("shop", strconv.Itoa(n))] == 1; stored != (n%3 == 0) {
			t.Errorf("report %d: stored is %v", n, stored)
		}
	}
}
