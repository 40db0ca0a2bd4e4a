package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func newBed(t *testing.T) *testbed.Bed {
	t.Parallel()
	return testbed.New(t)
}

func connect(b *testbed.Bed, url string, options ...nats.Option) *client.Client {
	c, err := client.Connect(b.Ctx, url, options...)
	b.Must(err)
	b.T.Cleanup(c.Close)
	return c
}

// cable is a way to NATS that can be pulled out.
type cable struct {
	out  atomic.Bool
	conn atomic.Pointer[net.Conn]
}

func (c *cable) Dial(network, address string) (net.Conn, error) {
	if c.out.Load() {
		return nil, errors.New("unplugged")
	}
	conn, err := net.Dial(network, address)
	c.conn.Store(&conn)
	return conn, err
}

func (c *cable) pull() {
	c.out.Store(true)
	(*c.conn.Load()).Close()
}

func direct(id, name string) event.Request {
	return event.Request{ID: id, Skill: name, Arguments: []byte(`{"text":"x"}`)}
}

func TestAskStreamsAndRepeats(t *testing.T) {
	b := newBed(t)
	echo := b.Skill("echo", "", nil)
	b.Deploy("", echo)
	var text string
	var types []event.Type
	request := event.Request{ID: "r", Message: testbed.Calling("x", "echo")}
	reply := b.Ask("s", request, client.OnDelta(func(d event.Delta) { text += d.Text }),
		client.OnEvent(func(e event.Event) { types = append(types, e.Type) }))
	b.Shows(reply, "echo:x")
	if text == "" || !strings.HasPrefix(reply.Text, text) || !slices.Equal(types, []event.Type{event.Accepted, event.CallStarted, event.CallFinished}) {
		t.Errorf("streamed %q, with the events %v", text, types)
	}
	awaited, err := b.Session("s").Await(b.Ctx, "r")
	b.Must(err)
	b.Say("s", "a later turn")
	polled, err := b.Session("s").Reply(b.Ctx, "r")
	b.Must(err)
	for _, again := range []event.Event{awaited, polled, b.Ask("s", request)} {
		if string(wire.JSON(again)) != string(wire.JSON(reply)) || echo.Runs.Load() != 1 {
			t.Errorf("after %d runs, the reply is %+v", echo.Runs.Load(), again)
		}
	}
	if _, err := b.Session("s").Reply(b.Ctx, "other"); !errors.Is(err, client.ErrNoReply) {
		t.Errorf("an unknown request: %v", err)
	}
	if raw, err := b.Session("s").AskRaw(b.Ctx, "bad", []byte(`{"id":"bad","message":`)); err != nil || raw.Status != event.Rejected {
		t.Errorf("a broken body gave %+v, %v", raw, err)
	}
}

func TestLargeDataIsFetched(t *testing.T) {
	b := newBed(t)
	large := strings.Repeat("x", 2<<20)
	b.Deploy("", b.Skill("large", "", func(context.Context, *skill.Call, testbed.Text) (any, error) { return large, nil }))
	if reply := b.Ask("s", direct("r", "large")); len(reply.Data) != len(large)+2 || reply.DataObject != "" {
		t.Errorf("got %d bytes and the object %q", len(reply.Data), reply.DataObject)
	}
	if reply := b.Ask("s", direct("r", "large"), client.LeaveData()); reply.Data != nil || reply.DataObject == "" {
		t.Errorf("got %d bytes and the object %q", len(reply.Data), reply.DataObject)
	}
}

func TestASlowCallbackStallsNobodyElse(t *testing.T) {
	b := newBed(t)
	b.Agent("")
	stuck, release := make(chan struct{}), make(chan struct{})
	var slow, others sync.WaitGroup
	ask := func(session string, with ...client.Option) {
		if reply, err := b.Session(session).Ask(b.Ctx, event.Request{Message: "hi"}, with...); err != nil || reply.Status != event.OK {
			t.Errorf("got %+v, %v", reply, err)
		}
	}
	slow.Go(func() { ask("s0", client.OnEvent(func(event.Event) { close(stuck); <-release })) })
	<-stuck
	for i := range 200 {
		others.Go(func() { ask(fmt.Sprint("s", i%50)) })
	}
	others.Wait()
	close(release)
	slow.Wait()
}

func TestWhatIsMissedWhileUnpluggedIsMadeUpFor(t *testing.T) {
	b := newBed(t)
	release := make(chan struct{})
	b.Deploy("", b.Skill("slow", "", func(context.Context, *skill.Call, testbed.Text) (any, error) { <-release; return 1, nil }))
	b.Say("s", "before")
	link := &cable{}
	session := connect(b, b.NATSURL, nats.SetCustomDialer(link)).Session(b.App, "s")
	next, stop := iter.Pull2(session.Watch(b.Ctx, 0))
	defer stop()
	first, err, _ := next()
	b.Must(err)

	reply, err := session.Ask(b.Ctx, direct("r", "slow"), client.OnEvent(func(e event.Event) {
		if e.Type != event.Accepted { // the next event may have arrived before the cable is pulled
			return
		}
		link.pull()
		close(release)
		b.Await("s", event.Reply, "r")
		link.out.Store(false)
	}))
	if err != nil || string(reply.Data) != "1" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	b.Ask("s", event.Request{ID: "last", Message: "after"})
	for want, err := range b.Session("s").Watch(b.Ctx, first.Seq) {
		b.Must(err)
		got, err, _ := next()
		if err != nil || got.Seq != want.Seq || !got.Type.Public() {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		if want.Type == event.Reply && want.Request == "last" {
			break
		}
	}
}

func TestAnAppNeedsOnlyItsOwnSubjects(t *testing.T) {
	b := newBed(t)
	s, err := embedded.Start(&server.Options{StoreDir: t.TempDir(), Users: []*server.User{
		{Username: "worker", Password: "w"},
		{Username: "shop", Password: "s", Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{"skillbus.chat.shop.*", "skillbus.batch.shop.*", "skillbus.control.shop.*"}},
			Subscribe: &server.SubjectPermission{Allow: []string{"skillbus.event.shop.*", "skillbus.delta.shop.*", "_INBOX.>"}},
		}},
	}})
	b.Must(err)
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	b.NATSURL = "nats://worker:w@" + s.Addr().String()
	b.Deploy("", b.Skill("refund", "side_effects: write", nil))
	c := connect(b, "nats://shop:s@"+s.Addr().String(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	session := c.Session("shop", "s")
	for range 2 {
		reply, err := session.Ask(b.Ctx, direct("r", "refund"), client.Batch(), client.OnEvent(func(e event.Event) {
			if e.Type == event.ApprovalNeeded {
				b.Must(session.Approve(b.Ctx, e.Call, nil))
			}
		}))
		if err != nil || string(reply.Data) != `"refund:x"` {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	if _, err := c.Session("bank", "s").Submit(b.Ctx, direct("r", "refund")); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("another app's subject: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	b := newBed(t)
	s, hello := b.Session("s"), event.Request{Message: "hi"}
	submit := func(s client.Session, r event.Request) error {
		_, err := s.Submit(b.Ctx, r)
		return err
	}
	for want, err := range map[string]error{
		"session name":       submit(b.Session("a.b"), hello),
		"app name":           b.Client.Session(">", "s").Erase(b.Ctx),
		"message is missing": submit(s, event.Request{}),
		"the limit is":       submit(s, event.Request{Message: strings.Repeat("x", event.MaxBytes)}),
		"id is not UTF-8":    submit(s, event.Request{ID: "\xff", Message: "hi"}),
		"need a call":        s.Approve(b.Ctx, "", nil),
		"the result must be": s.Complete(b.Ctx, "c", skill.Result{Status: skill.StatusPending}),
	} {
		if refusal, ok := errors.AsType[*event.Error](err); !ok || !strings.Contains(refusal.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := submit(s, hello); !errors.Is(err, client.ErrNotSetUp) {
		t.Errorf("with no stream: %v", err)
	}

	b.Must(b.Bus.Ensure(b.Ctx, b.Bus.Inbox))
	info, err := b.Bus.Inbox.Info(b.Ctx, "")
	b.Must(err)
	info.Config.MaxMsgs = 1
	_, err = b.Bus.JS.UpdateStream(b.Ctx, info.Config)
	b.Must(err)
	c := connect(b, b.NATSURL)
	if _, err := c.Session("a", "s").Ask(b.Ctx, hello, client.OnStored(c.Close)); !errors.Is(err, client.ErrClosed) {
		t.Errorf("once closed: %v", err)
	}
	if err := submit(s, hello); !errors.Is(err, client.ErrFull) {
		t.Errorf("with a full stream: %v", err)
	}
	if _, err := client.Connect(b.Ctx, "nats://u:hunter2@bad host"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad URL: %v", err)
	}
}

func TestWatchEndsWithItsContext(t *testing.T) {
	b := newBed(t)
	ctx, cancel := context.WithTimeout(b.Ctx, 20*time.Millisecond)
	defer cancel()
	var errs []error
	for _, err := range b.Session("s").Watch(ctx, 0) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], context.DeadlineExceeded) {
		t.Errorf("got %v", errs)
	}
}
