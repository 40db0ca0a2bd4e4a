package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func saying(text string) string { return modeltest.Script{Answer: text}.Message() }

var endless = modeltest.Script{DelayMS: 600_000}.Message()

func TestSubmitAndWaitOrPoll(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	g := start(b, withKeys)
	for range 2 {
		reply := g.want(200, "POST s/requests", object("message", saying("hi"), "metadata", map[string]int{"n": 1}), "Idempotency-Key", "k")
		equal(t, "reply", reply.text("[request,text,metadata.n]"), `["k","hi",1]`)
	}
	equal(t, "model calls", b.Model.Calls.Load(), 1)
	for id, query := range map[string]string{"a/b c?": "wait=0", "..": "wait=0", "日本": "batch=true"} {
		location := g.want(202, "POST s/requests?"+query, object("id", id, "message", "hello")).header.Get("Location")
		equal(t, "awaited", g.want(200, "GET "+location+"?wait=30", "").text("request"), id)
		equal(t, "polled", g.want(200, "GET "+location, "").text("request"), id)
	}
	g.want(202, "POST s/requests?wait=0.02", object("id", "slow", "message", endless))
	g.want(202, "GET s/requests/slow?wait=0.02", "")
	g.want(202, "POST s/requests/slow/cancel", "")
	equal(t, "status", g.want(200, "GET s/requests/slow?wait=30", "").text("status"), "cancelled")
}

func TestControl(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Skills(b.Skill("later", "", func(context.Context, *skill.Call, testbed.Text) (any, error) {
		return nil, skill.ErrPending
	}).Skill)
	refund, message := refunds(b, "required")
	g := start(b, withKeys)
	for _, step := range [][2]string{{"deny", "too dear"}, {"approve", "refund:A-1"}} {
		asked := g.want(202, "POST s/requests", object("id", step[0], "message", message))
		g.want(202, "POST s/calls/"+asked.text("approval.call")+"/"+step[0], `{"reason":"too dear"}`)
		contains(t, g.want(200, "GET s/requests/"+step[0]+"?wait=30", "").text("text"), step[1])
	}
	equal(t, "runs", refund.Runs.Load(), 1)

	g.want(202, "POST s/requests/approve/feedback", `{"score":0.5}`)
	g.want(202, "POST s/requests?wait=0", `{"id":"p","skill":"later","arguments":{"text":""}}`)
	g.want(202, "POST s/calls/"+b.Await("s", event.CallStarted, "p").Calls[0].ID+"/complete", `{"result":{"status":"ok","data":7}}`)
	equal(t, "data", g.want(200, "GET s/requests/p?wait=30", "").text("data"), "7")
	var journal []byte
	for m, err := range b.Bus.RecordsBack(b.Ctx, wire.Session{App: b.App, ID: "s"}) {
		b.Must(err)
		journal = append(journal, m.Data...)
	}
	contains(t, string(journal), `"feedback":{"request":"approve","score":0.5`)

	erase(g, "s")
	g.want(202, "GET s/requests/p", "")
}

// erase returns once the session's records are gone.
func erase(g rig, session string) {
	s := g.Session(session)
	before, err := s.Position(g.Ctx)
	g.Must(err)
	g.want(202, "DELETE "+session, "")
	for {
		first, err := g.Bus.Journal.Next(g.Ctx, bus.Journal.Subject(g.App, session), 0)
		if g.Must(err); first.Sequence > before {
			return
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), withKeys)
	for _, c := range []struct {
		status            int
		line, body, cause string
	}{
		{400, "POST s/requests", `{"message":`, "broken JSON"},
		{400, "POST s/requests", ``, "message is missing"},
		{400, "POST s/requests", `{"message":7}`, "message cannot be"},
		{400, "POST s/requests?wait=NaN", `hi`, "wait must be"},
		{400, "POST s/requests?batch=maybe", `hi`, "batch must be"},
		{400, "POST a.b/requests", `hi`, "session name"},
		{400, "GET */events", ``, "session name"},
		{400, "GET s/events?after=-1", ``, "id of an event"},
		{400, "POST s/requests/r/feedback", `{}`, "score"},
		{400, "POST s/calls/c/approve", `[]`, "the body cannot be"},
		{400, "POST s/calls/c/complete", `{"result":{"data":1}}`, "status"},
		{413, "POST s/requests", strings.Repeat("a", event.MaxBytes+1), "512 KB"},
		{405, "GET s/requests", ``, "use POST"},
		{404, "GET /v1/nothing", ``, "openapi.json"},
		{503, "POST s/requests", `hi`, "no agent worker"},
	} {
		contains(t, g.want(c.status, c.line, c.body).text("error.message"), c.cause)
	}
}

func TestTheTraceGoesOn(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("", b.Skill("trace", "", func(_ context.Context, call *skill.Call, _ testbed.Text) (any, error) {
		return call.Context.TraceID, nil
	}))
	g := start(b, "")
	const id = "0af7651916cd43dd8448eb211c80319c"
	header := []string{"traceparent", "00-" + id + "-b7ad6b7169203331-01"}
	contains(t, g.want(200, "POST s/requests", `{"skill":"trace","arguments":{"text":""}}`, header...).text("data"), id)
	contains(t, g.want(200, completions, chatBody(testbed.Calling("", "trace")), header...).text(content), id)
}

func TestEventsResumeOnAnyGateway(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("", b.Skill("echo", "", nil))
	first, second := start(b, withKeys), start(b, withKeys)
	for i := range 3 {
		first.want(202, "POST s/requests?wait=0", fmt.Sprintf("{\"message\": %q, \"metadata\": {\r\n\n\"n\": %d}}", testbed.Calling("a\n\ndata: b", "echo"), i))
	}
	var pieced []sent
	for id, replies := "0", 0; replies < 3; first, second = second, first {
		events := first.stream("GET s/events?after=0", "", "Last-Event-ID", id)
		e, _ := events.next()
		b.Must(events.close())
		if pieced, id = append(pieced, e), e.id; e.name == "reply" {
			replies++
		}
	}
	events := first.stream("GET s/events", "")
	if whole := slices.Concat(events.through("reply"), events.through("reply"), events.through("reply")); !slices.Equal(pieced, whole) {
		t.Errorf("one event a connection gave\n%v\nbut one connection\n%v", pieced, whole)
	}

	events = first.stream("GET s/events?after=now", "")
	first.want(200, "POST s/requests", object("message", saying("one two three"), "stream", true))
	text := ""
	for _, e := range events.through("reply") {
		if e.name == "delta" {
			text += gjson.Get(e.data, "text").Str
			equal(t, "a delta's id", e.id, "")
		}
	}
	equal(t, "deltas", text, "one two three")
}

func TestSlowCallersHarmNobody(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	g := start(b, "")
	for _, opening := range []string{"GET %s/events HTTP/1.1\r\nHost: localhost\r\n\r\n", "POST %s/requests HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nh"} {
		stalled, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
		b.Must(err)
		defer stalled.Close()
		b.Must(stalled.(*net.TCPConn).SetReadBuffer(1024))
		fmt.Fprintf(stalled, opening, "/v1/apps/"+b.App+"/sessions/s")
	}
	events := g.stream("GET s/events", "")
	for range 12 { // more than the kernel holds for the stalled reader
		b.Submit("s", event.Request{Skill: "absent", Metadata: wire.JSON(map[string]string{"a": strings.Repeat("a", 400<<10)})})
		events.through("reply")
	}
}

func TestStopEndsWaitsAndFinishesChats(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	release := make(chan struct{})
	b.Deploy("", b.Skill("hold", "", func(context.Context, *skill.Call, testbed.Text) (any, error) { <-release; return "released", nil }))
	g := start(b, withKeys)
	chat := g.stream(completions, chatBody(testbed.Calling("", "hold"), "stream", true))
	events := g.stream("GET s/events", "")
	go func() {
		events.through("accepted")
		go g.stop()
		_, _ = io.Copy(io.Discard, events.lines) // until the gateway ends it
		close(release)
	}()
	g.want(202, "POST s/requests", endless)
	contains(t, chat.chatText(), "released")
	b.Must(b.Session("s").Erase(b.Ctx)) // or the agent worker would wait for the endless turn
}
