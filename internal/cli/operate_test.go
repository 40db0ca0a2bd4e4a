package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

func TestApproveDenyAndCancel(t *testing.T) {
	b := newBed(t)
	refund := b.Skill("refund", "side_effects: write\napproval: {roles: [boss]}\nsensitive: [text]", nil)
	b.Deploy("", refund)
	open := func(id string) string {
		b.Submit("s", event.Request{ID: id, Skill: "refund", Arguments: []byte(`{"text":"card"}`), User: &event.User{ID: "ann"}})
		b.Await("s", event.ApprovalNeeded, id)
		a := listed[inspect.Approval](b, 1, "approvals")[0]
		if a.Request != id || string(a.Arguments) != `{"text":"***"}` {
			t.Errorf("the approval is %+v", a)
		}
		return a.Call
	}
	call := open("r1")
	b.run("approve", call).exits(1, "one of the roles boss")
	b.run("approve", call, "--by", "ann", "--roles", "boss").exits(1, "cannot approve their own")
	b.run("approve", call[:4], "--by", "bob", "--roles", "boss").exits(0, "approved by bob")
	b.run("deny", call).exits(1, "no call")
	b.Await("s", event.Reply, "r1")

	b.run("deny", open("r2"), "--by", "bob", "--roles", "boss", "--reason", "too much").exits(0, "denied by bob: too much")
	b.Await("s", event.Reply, "r2")
	b.run("cancel", open("r3")).exits(0, "Cancelled r3")
	listed[inspect.Approval](b, 0, "approvals")
	open("r4")
	b.run("sessions", "show", b.App, "s").exits(0, "approved by bob", "denied by bob", "approval of refund by boss", "until")
	b.run("cancel", b.App, "s", "r1").exits(1, "no request")
	b.run("cancel", b.App, "s").exits(0, "Cancelled r4")
	if n := refund.Runs.Load(); n != 1 {
		t.Errorf("refund ran %d times, want 1", n)
	}
}

func TestTasks(t *testing.T) {
	b := newBed(t)
	steps := make(chan string)
	report := b.Skill("report", "async: true", func(ctx context.Context, call *skill.Call, _ testbed.Text) (any, error) {
		for {
			select {
			case text := <-steps:
				call.Progress(text)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	})
	ship := b.Skill("ship", "", func(context.Context, *skill.Call, testbed.Text) (any, error) { return nil, skill.ErrPending })
	b.Deploy("", report, ship)
	task := b.Ask("s", event.Request{ID: "r1", Message: testbed.Calling("x", "report")}).Tasks[0]
	steps <- "one third"
	b.Await("s", event.Progress, "r1")
	b.run("tasks").exits(0, shortID(task), "one third")

	watch := b.run("tasks", "--watch")
	watch.says("open  one third")
	steps <- "two thirds"
	watch.says("progress  two thirds")
	b.run("complete", task, `{"status":"ok"}`).exits(1, "no call")
	b.run("cancel", task[:6]).exits(0, "Cancelled")
	watch.says("report  cancelled")
	watch.interrupt()
	watch.exits(0)

	b.Submit("s", event.Request{ID: "r2", Skill: "ship", Arguments: []byte(`{"text":"x"}`)})
	pending := listed[inspect.Task](b, 1, "tasks")[0]
	b.run("complete", pending.Call, `{"shipped":true}`).exits(1, `{"status":"ok"`)
	b.run("complete", pending.Call, `{"status":"ok","data":7}`).exits(0, "Completed ship")
	if reply := b.Await("s", event.Reply, "r2"); string(reply.Data) != "7" {
		t.Errorf("the reply is %+v", reply)
	}
}

func TestErase(t *testing.T) {
	b := newBed(t)
	stop := b.Agent("")
	for _, who := range [][]string{{b.App, "a1", "ann"}, {b.App, "a2", "ann"}, {b.App, "b", "bob"}, {b.App, "c", "cy"}, {"other", "a", "ann"}} {
		b.run("ask", "--app", who[0], "--session", who[1], "--user", who[2], "secret of ann").exits(0)
	}
	listed[inspect.Summary](b, 2, "sessions", "list", "--app", b.App, "--user", "ann")
	b.run("sessions", "erase", "--user", "ann").exits(1, "name the app")
	b.run("sessions", "erase", b.App, "b").exits(0, "Erased")
	b.run("sessions", "erase", b.App, "b").exits(1, "no such session")

	stop()
	b.Submit("a3", event.Request{ID: "unread", Message: "hi", User: &event.User{ID: "ann"}}, client.Batch())
	b.run("sessions", "erase", b.App, "c", "--wait", "50ms").exits(1, noAgent)
	erase := b.run("sessions", "erase", b.App, "--user", "ann")
	b.Agent("")
	erase.exits(0, " a1.", " a2.", " a3.")
	if _, err := b.Session("a3").Reply(b.Ctx, "unread"); !errors.Is(err, client.ErrNoReply) {
		t.Errorf("the unread request left a reply: %v", err)
	}
	if left := listed[inspect.Summary](b, 1, "sessions", "list"); left[0].App != "other" {
		t.Errorf("left: %+v", left)
	}
}

func TestChat(t *testing.T) {
	b := newBed(t)
	refund, release := b.Skill("refund", "side_effects: write", nil), make(chan struct{})
	b.Deploy("", refund, b.Skill("report", "async: true", func(context.Context, *skill.Call, testbed.Text) (any, error) {
		<-release
		return "a thick report", nil
	}))
	script := strings.Join([]string{testbed.Calling("a", "refund"), "Y", "", testbed.Calling("b", "refund"), "yes, but later",
		testbed.Calling("c", "refund")}, "\r\n")
	b.feed(strings.NewReader(script), "chat", "--session", "s").exits(0, "refund:a", "denied: yes, but later", "skillbus approve ")

	in, keyboard := io.Pipe()
	defer keyboard.Close()
	chat := b.feed(in, "chat", "--session", "s")
	_, _ = io.WriteString(keyboard, "y\n"+testbed.Calling("d", "report")+"\n")
	chat.says("has started")
	close(release)
	chat.says("a thick report")
	keyboard.Close()
	chat.exits(0, "Still answering", "refund:c", "has ended")
	if n := refund.Runs.Load(); n != 2 {
		t.Errorf("refund ran %d times, want 2", n)
	}
}
