package bus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

var talk = wire.Session{App: "shop", ID: "s1"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// consume runs q until the test ends.
func consume(t *testing.T, q *bus.Queue) <-chan *bus.Msg {
	t.Helper()
	must(t, q.Ensure(t.Context()))
	messages := make(chan *bus.Msg, 10_000)
	var running sync.WaitGroup
	running.Go(func() { _ = q.Run(t.Context(), func(m *bus.Msg) { messages <- m }) })
	t.Cleanup(running.Wait)
	return messages
}

func TestOneOfManyWritersWinsASwap(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	var won, lost atomic.Int32
	var writers sync.WaitGroup
	for i := range 50 {
		writers.Go(func() {
			switch _, err := b.Journal.Swap(t.Context(), bus.Journal.Of(talk), 0, fmt.Append(nil, i)); {
			case err == nil:
				won.Add(1)
			case errors.Is(err, bus.ErrConflict):
				lost.Add(1)
			}
		})
	}
	writers.Wait()
	if won.Load() != 1 || lost.Load() != 49 {
		t.Errorf("%d won and %d lost", won.Load(), lost.Load())
	}
}

func TestQueueHoldsNoMoreThanItsSlotsAndDrainsABurst(t *testing.T) {
	t.Parallel()
	const burst, slots = 5000, 7
	b := bustest.New(t)
	var writes []*bus.Write
	for range burst {
		writes = append(writes, b.Inbox.Start(bus.Chat.Of(talk), nil, []byte("hi")))
	}
	for _, w := range writes {
		_, err := w.Wait(t.Context())
		must(t, err)
	}
	q := b.Inbox.Queue("test", "", slots)
	messages := consume(t, q)
	for seq := uint64(1); seq <= burst; seq++ {
		m := <-messages
		if m.Sequence != seq || q.Busy() > slots || !q.SawAll(0, m) {
			t.Fatalf("message %d came as %d with %d held", seq, m.Sequence, q.Busy())
		}
		m.Ack()
	}
}

func TestAMessageGivenBackBreaksTheRun(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	q := b.Inbox.Queue("test", "", 10)
	messages := consume(t, q)
	for range 2 {
		_, err := b.Inbox.Publish(t.Context(), bus.Chat.Of(talk), nil, []byte("hi"))
		must(t, err)
	}
	first, second := <-messages, <-messages
	first.Nak(0)
	if again := <-messages; q.SawAll(0, second) || !again.Redelivered || again.Sequence != first.Sequence {
		t.Errorf("after a Nak: SawAll is %t and the redelivery is %+v", q.SawAll(0, second), again)
	}
}

func TestQueueOutlivesItsStream(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	messages := consume(t, b.Inbox.Queue("test", "", 10))
	born := b.Inbox.Created()
	must(t, b.JS.DeleteStream(t.Context(), b.Inbox.Name()))
	_, err := b.Inbox.Publish(t.Context(), bus.Chat.Of(talk), nil, []byte("again"))
	must(t, err)
	if m := <-messages; string(m.Data) != "again" || !b.Inbox.Created().After(born) {
		t.Errorf("got %q from a stream made at %s", m.Data, b.Inbox.Created())
	}
}

func TestObjectsAreWholeOrMissing(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	data := bytes.Repeat([]byte("0123456789"), 300_000)
	name, err := b.PutObject(t.Context(), talk, data)
	must(t, err)
	if got, err := b.GetObject(t.Context(), talk, name); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("read %d of %d bytes: %v", len(got), len(data), err)
	}
	if _, err := b.GetObject(t.Context(), wire.Session{App: "other", ID: talk.ID}, name); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("another app's read: %v", err)
	}
	must(t, b.PurgeObjects(t.Context(), talk, time.Now()))
	if _, err := b.GetObject(t.Context(), talk, name); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("after the purge: %v", err)
	}
}

func TestCountersAddUpByKeyAndWindow(t *testing.T) {
	t.Parallel()
	b := bustest.New(t)
	now := time.Now()
	for want := int64(5); want <= 15; want += 5 {
		if got, err := b.Counter(now, time.Hour, "a *>").Add(t.Context(), 5); err != nil || got != want {
			t.Fatalf("total %d, want %d: %v", got, want, err)
		}
	}
	for counter, want := range map[bus.Counter]int64{
		b.Counter(now, time.Hour, "a *>"): 15, b.Counter(now, time.Hour, "b"): 0, b.Counter(now.Add(time.Hour), time.Hour, "a *>"): 0,
	} {
		if got, err := counter.Total(t.Context()); err != nil || got != want {
			t.Errorf("total %d, want %d: %v", got, want, err)
		}
	}
}

func TestTimersFireAndListApprovals(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.New(t), t.Context()
	due := consume(t, b.Timers.Queue("test", bus.Due.Of(bus.AnySession), 10))
	asked := &event.Event{Type: event.ApprovalNeeded, Skill: "refund"}
	must(t, b.SetTimer(ctx, talk, wire.Timer{Call: "open", At: wire.Now().Add(time.Hour), Approval: asked}))
	must(t, b.SetTimer(ctx, talk, wire.Timer{Call: "answered", At: wire.Now().Add(time.Hour), Approval: asked}))
	must(t, b.ClearTimer(ctx, talk, "answered", true))
	soon := wire.Timer{Call: "soon", At: wire.Now().Add(300 * time.Millisecond)}
	must(t, b.SetTimer(ctx, talk, soon))

	if m := <-due; m.Subject != bus.Due.Of(talk) || wire.Now() < soon.At || !bytes.Equal(m.Data, wire.JSON(soon)) {
		t.Errorf("fired %s on %s", m.Data, m.Subject)
	}
	var open []string
	for a, err := range b.Approvals(ctx, bus.AnySession) {
		must(t, err)
		open = append(open, a.Session.String()+" "+a.Call+" "+a.Approval.Skill)
	}
	if fmt.Sprint(open) != "[shop.s1 open refund]" {
		t.Errorf("open approvals: %v", open)
	}
}

func TestForestallLosesToAStartedCall(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.New(t), t.Context()
	cancelled := wire.Failure(skill.Cancelled, "stop")
	for name, c := range map[string]struct {
		before *bus.Claim
		want   skill.Code
	}{
		"waiting":  {nil, skill.Cancelled},
		"idle":     {&bus.Claim{Idle: true}, skill.Cancelled},
		"running":  {&bus.Claim{}, ""},
		"finished": {&bus.Claim{Outcome: new(wire.Failure(skill.NotFound, "no"))}, skill.NotFound},
	} {
		if c.before != nil {
			_, err := b.WriteClaim(ctx, talk, name, *c.before)
			must(t, err)
		}
		claim, err := b.Forestall(ctx, &wire.Call{Session: talk, Claim: name}, cancelled)
		must(t, err)
		if (claim.Outcome == nil) != (c.want == "") || claim.Outcome != nil && claim.Outcome.Code != c.want {
			t.Errorf("%s: the claim holds %+v, want %q", name, claim.Outcome, c.want)
		}
	}
}

func TestSplitRefusesWildcards(t *testing.T) {
	for subject, want := range map[string]bool{
		"skillbus.chat.shop.s1": true, "skillbus.handoff.w.shop.s1": true, "skillbus.chat.shop.*": false, "skillbus.chat.>.s1": false,
	} {
		if _, s, ok := bus.Split(subject); ok != want || ok && s != talk {
			t.Errorf("%s: %v, %t", subject, s, ok)
		}
	}
}

func TestConnectErrorsKeepThePasswordOut(t *testing.T) {
	for _, url := range []string{"nats://me:hunter2@127.0.0.1:1", "nats://me:hunter2@bad host:%"} {
		_, err := bus.Connect(context.Background(), bus.Options{URL: url, Log: bustest.Log(t)})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "NATS_URL") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestRemovingAHeldMessageLosesNoOther(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.New(t), t.Context()
	q := b.Inbox.Queue("test", "", 10)
	messages := consume(t, q)
	var held []*bus.Msg
	for _, id := range []string{"kept", "erased", "done"} {
		_, err := b.Inbox.Publish(ctx, bus.Chat.Subject("shop", id), nil, nil)
		must(t, err)
		held = append(held, <-messages)
	}
	must(t, b.Inbox.Remove(ctx, held[1].Subject, held[2].Sequence))
	held[2].Ack()
	for {
		info, err := q.Info(ctx)
		if must(t, err); info.AckFloor.Stream != 0 || info.NumAckPending == 0 {
			t.Fatalf("the floor has passed the first message: %+v", info)
		}
		if info.NumAckPending == 1 {
			break
		}
	}
	held[0].Nak(0)
	if again := <-messages; again.Sequence != 1 {
		t.Errorf("message %d came again", again.Sequence)
	}
}
