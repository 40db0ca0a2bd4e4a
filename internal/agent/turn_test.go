package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestCallsOfARoundRunAtOnceAndTheNextTurnRemembers(t *testing.T) {
	b, g := newBed(t), newGate()
	sent := record(b)
	b.Deploy("", b.Skill("wait", "", g.run))
	both := modeltest.Script{Rounds: [][]modeltest.Call{{{Name: "wait", Arguments: `{"text":"a"}`}, {Name: "wait", Arguments: `{"text":"b"}`}}}}
	b.Submit("s", event.Request{ID: "r", Message: both.Message(), Metadata: []byte(`{"n":9007199254740993}`)})
	<-g.started
	<-g.started
	close(g.open)

	reply := b.Await("s", event.Reply, "r")
	b.Shows(reply, "through:a | through:b")
	if reply.Usage != modeltest.Usage.Plus(modeltest.Usage) || string(reply.Metadata) != `{"n":9007199254740993}` {
		t.Errorf("usage %+v, metadata %s", reply.Usage, reply.Metadata)
	}
	b.Say("s", "and then?")
	if users := modeltest.Users(sent.at(-1)); !slices.Equal(users, []string{both.Message(), "and then?"}) {
		t.Errorf("the second turn was sent %q", users)
	}
}

func TestAQuickTurnTakesFourRecordsAndNoStoredResult(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "", nil))
	// On a slow machine a result can miss its turn's lingering, so one quick turn is enough.
	for i := 0; ; i++ {
		written := func(s *bus.Stream) uint64 {
			info, err := s.Info(b.Ctx, "")
			b.Must(err)
			return info.State.LastSeq
		}
		records, results := written(b.Bus.Journal), written(b.Bus.Results)
		b.Say(fmt.Sprint(i), testbed.Calling("x", "lookup"))
		if written(b.Bus.Journal)-records == 4 && written(b.Bus.Results) == results {
			return
		}
		if i == 10 {
			t.Fatal("no turn took the quick way")
		}
	}
}

func TestDeltasSpellTheReply(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "", nil))
	var streamed string
	var seen []event.Type
	reply := b.Ask("s", event.Request{Message: testbed.Calling("数", "lookup")},
		client.OnEvent(func(e event.Event) { seen = append(seen, e.Type) }),
		client.OnDelta(func(d event.Delta) { streamed = streamed[:d.Offset] + d.Text }))
	b.Shows(reply, "lookup:数")
	if streamed != reply.Text || !slices.Equal(seen, []event.Type{event.Accepted, event.CallStarted, event.CallFinished}) {
		t.Errorf("streamed %q after the events %v", streamed, seen)
	}
}

func TestTheAskSubject(t *testing.T) {
	b := newBed(t)
	lookup := b.Skill("lookup", "", nil)
	b.Deploy("", lookup)
	subject := bus.Ask.Of(wire.Session{App: b.App, ID: "s"})
	ask := func(body string) (reply event.Event) {
		m, err := b.Bus.Conn.RequestWithContext(b.Ctx, subject, []byte(body))
		b.Must(err)
		b.Must(json.Unmarshal(m.Data, &reply))
		return reply
	}
	b.Must(b.Bus.Conn.PublishMsg(&nats.Msg{Subject: subject, Reply: "skillbus.chat.other.s", Data: []byte(testbed.Calling("aimed", "lookup"))}))
	b.Shows(ask(testbed.Calling("plain", "lookup")), "lookup:plain")
	for range 2 {
		b.Shows(ask(string(wire.JSON(event.Request{ID: "a", Message: testbed.Calling("x", "lookup")}))), "lookup:x")
	}
	fails(t, ask(`{"id":"b","message":`), event.Rejected, event.RequestInvalid)
	if lookup.Runs.Load() != 2 {
		t.Errorf("%d runs; a repeat, or a request with a foreign reply subject, was run", lookup.Runs.Load())
	}
}

func TestUnusableMessagesAreAnsweredAndStopNothing(t *testing.T) {
	b := newBed(t)
	b.Deploy("")
	id := wire.Session{App: b.App, ID: "s"}
	for _, m := range [][2]string{
		{bus.Control.Of(id), `not json`}, {bus.Result.Of(id), `[]`}, {bus.Result.Of(id), `{"status":"ok"}`},
		{bus.Chat.Subject(b.App, "*"), `hello`},
		{bus.Chat.Of(id), `{"id":"broken","message":`}, {bus.Chat.Of(id), `{"id":"agent","message":"hi","agent":"nobody"}`},
	} {
		_, err := b.Bus.JS.Publish(b.Ctx, m[0], []byte(m[1]))
		b.Must(err)
	}
	fails(t, b.Await("s", event.Reply, "broken"), event.Rejected, event.RequestInvalid)
	fails(t, b.Await("s", event.Reply, "agent"), event.Rejected, event.RequestInvalid)
	if b.Shows(b.Say("s", "hello"), "results"); b.Model.Calls.Load() != 1 {
		t.Errorf("%d model calls", b.Model.Calls.Load())
	}
}

func TestARequestThatGrowsWhenEncodedIsStoredWhole(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	stop := b.Deploy("agents: {default: {context_tokens: 1000000}}")
	id, message := wire.Session{App: b.App, ID: "s"}, "start"+strings.Repeat("\x01", 400<<10)
	_, err := b.Bus.Inbox.Publish(b.Ctx, bus.Chat.Of(id), nil, []byte(message))
	b.Must(err)
	b.Say("s", "next")
	stop()
	b.RedisURL = "redis://127.0.0.1:1"
	b.Agent("agents: {default: {context_tokens: 1000000}}")
	if b.Say("s", "last"); !slices.Equal(modeltest.Users(sent.at(-1)), []string{message, "next", "last"}) {
		t.Error("the session came back changed")
	}
}

func TestAgentsBindSkillsRoundsAndApps(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	b.Deploy(`
agents:
  default: {skills: ["order_*"], max_rounds: 2, system_prompt: You answer for the shop.}
  other: {}
apps: {$APP: {agents: [default]}}`,
		b.Skill("order_status", "", nil), b.Skill("secret", "", nil), b.Skill("order_refund", "roles: [staff]", nil))

	b.Shows(b.Say("a", testbed.Calling("x", "secret", "order_refund")), "not_found", "forbidden")
	if offered := modeltest.Offered(sent.at(0)); !slices.Equal(offered, []string{"order_status"}) || !strings.Contains(string(sent.at(0)), "for the shop") {
		t.Errorf("the first request was %s", sent.at(0))
	}
	fails(t, b.Say("b", testbed.Calling("x", "order_status", "order_status", "order_status")), event.Failed, event.RoundLimit)
	fails(t, b.Ask("c", event.Request{Skill: "secret", Arguments: text("x")}), event.Failed, "not_found")
	fails(t, b.Ask("c", event.Request{Message: "hi", Agent: "other"}), event.Rejected, event.RequestInvalid)
	staff := &event.User{ID: "u", Roles: []string{"staff"}}
	if reply := b.Ask("c", event.Request{Skill: "order_refund", Arguments: text("x"), User: staff}); string(reply.Data) != `"order_refund:x"` {
		t.Errorf("a direct call by staff: %s", wire.JSON(reply))
	}
}

func TestSkillsSeeTheUserAndTheTraceAndTheModelDoesNot(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	contexts := make(chan skill.Context, 2)
	b.Deploy("", b.Skill("look", "context_turns: 2", func(_ context.Context, call *skill.Call, in testbed.Text) (any, error) {
		contexts <- call.Context
		call.SetValue("order", in.Text)
		return "seen", nil
	}))
	first := b.Say("s", testbed.Calling("A-1", "look"))
	<-contexts
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	b.Ask("s", event.Request{Message: testbed.Calling("A-2", "look"), User: &event.User{ID: "customer-77"}},
		client.TraceParent("00-"+trace+"-00f067aa0ba902b7-01"))
	c := <-contexts
	if c.UserID != "customer-77" || c.TraceID != trace || string(c.Values["order"]) != `"A-1"` || len(c.History) != 1 || c.History[0].Reply != first.Text {
		t.Errorf("the skill was given %s", wire.JSON(c))
	}
	if strings.Contains(string(sent.at(-1)), "customer-77") {
		t.Error("the model saw the user")
	}
}

func TestAModelThatStaysDownFailsTheTurnAndNotTheSession(t *testing.T) {
	b := newBed(t)
	b.Deploy("agents: {default: {model_wait_seconds: 0}}")
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	fails(t, b.Say("s", "hello"), event.Failed, event.ModelFailed)
	b.Model.Override(nil)
	b.Shows(b.Say("s", "again"), "results")
}

func TestStructuredAnswersAreChecked(t *testing.T) {
	b := newBed(t)
	b.Deploy("agents: {default: {output_schema: {type: object, required: [label]}}}")
	fits := modeltest.Script{Answer: "```json\n{\"label\": \"refund\"}\n```"}
	if reply := b.Say("a", fits.Message()); reply.Status != event.OK || string(reply.Data) != `{"label":"refund"}` {
		t.Errorf("a fitting answer: %s", wire.JSON(reply))
	}
	fails(t, b.Say("b", modeltest.Script{Answer: `{"other": 1}`}.Message()), event.Failed, event.ModelFailed)
	if calls := b.Model.Calls.Load(); calls != 4 {
		t.Errorf("%d model calls; want one, and then three tries", calls)
	}
}

func TestTokensPerDayAreSharedByWorkers(t *testing.T) {
	b := newBed(t)
	const limits = "apps: {$APP: {tokens_per_day: 200}}"
	stop := b.Deploy(limits)
	b.Shows(b.Say("a", "one"), "results")
	b.Shows(b.Say("b", "two"), "results")
	stop()
	b.Agent(limits)
	fails(t, b.Say("c", "three"), event.Failed, event.QuotaExceeded)
}

func TestTokensAreEstimatedWhereTheModelReportsNone(t *testing.T) {
	b := newBed(t)
	b.Deploy("apps: {$APP: {tokens_per_day: 200}}")
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		_, _ = fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"content":"Yes."}}]}`)
		return true
	})
	b.Shows(b.Say("a", strings.Repeat("word ", 200)), "Yes.")
	fails(t, b.Say("b", "more"), event.Failed, event.QuotaExceeded)
}
