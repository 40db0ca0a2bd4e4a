package deploy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/launch"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// site is the shipped cluster with real workers, each connected as its own user.
type site struct {
	cluster
	bed      *testbed.Bed
	operator *bus.Bus
}

var largeText = strings.Repeat("x", 3<<19)

func TestAccounts(t *testing.T) {
	s := site{cluster: startCluster(t), bed: testbed.New(t)}
	s.operator = bustest.Connect(t, s.url("operator"))
	agents := s.as(t, "agent")
	agents.Agent("")
	s.as(t, "skills").Skills(
		s.bed.Skill("echo", "quota: {per_minute: 1000}", nil).Skill,
		s.bed.Skill("refund", "side_effects: write\nonce_per: [text]", nil).Skill,
		s.bed.Skill("large", "", func(context.Context, *skill.Call, testbed.Text) (any, error) { return largeText, nil }).Skill)
	eventually(t, "the agent worker knows the skills", func() bool {
		return agents.Ask("probe", event.Request{Skill: "large", Arguments: wire.JSON(testbed.Text{})}).Status == event.OK
	})
	for _, app := range []string{"shop", "bank"} {
		_, err := s.operator.JS.CreateConsumer(t.Context(), s.operator.Journal.Name(), jetstream.ConsumerConfig{
			Durable: app, FilterSubject: bus.Journal.Subject(app, "*")})
		must(t, err)
	}

	t.Run("a turn streams", s.turn)
	t.Run("the ask subject answers", s.ask)
	t.Run("the command line says what an app's account cannot do", s.commands)
	t.Run("an approval runs a call once", s.approval)
	t.Run("a large result arrives", s.largeResult)
	t.Run("an app reads its journal", s.journal)
	t.Run("a shadow call reaches a skill worker", s.shadow)
	t.Run("an autoscaler sees waiting and running calls", s.lag)
	t.Run("an app is confined", s.confinedApp)
	t.Run("a skill worker is confined", s.confinedSkillWorker)
}

func (s site) as(t *testing.T, user string) *testbed.Bed {
	bed := at(t, s.bed, s.url(user))
	bed.App = user
	return bed
}

func (s site) turn(t *testing.T) {
	shop, streamed := s.as(t, "shop"), ""
	reply := shop.Ask("turn", event.Request{Message: testbed.Calling("hi", "echo")},
		client.OnDelta(func(d event.Delta) { streamed += d.Text }))
	shop.Shows(reply, "echo:hi")
	if streamed == "" || !strings.HasPrefix(reply.Text, streamed) {
		t.Errorf("streamed %q of %q", streamed, reply.Text)
	}
	shop.Shows(shop.Ask("batch", event.Request{Message: testbed.Calling("later", "echo")}, client.Batch()), "echo:later")
}

func (s site) ask(t *testing.T) {
	m, err := dial(t, s.url("shop")).RequestWithContext(s.bed.Ctx, "skillbus.ask.shop.ask", []byte(testbed.Calling("hi", "echo")))
	must(t, err)
	if !bytes.Contains(m.Data, []byte("echo:hi")) {
		t.Errorf("got %s", m.Data)
	}
}

func (s site) commands(t *testing.T) {
	shop := launch.Common{NATSURL: s.url("shop")}
	if status, output := command(t, shop, "ask", "--app", "shop", testbed.Calling("hi", "echo")); status != 0 || !strings.Contains(output, "echo:hi") {
		t.Errorf("status %d: %s", status, output)
	}
	refuses(t, shop, "connect as an operator")
}

// approved is the reply to a request whose every call is approved.
func approved(bed *testbed.Bed, session, message string) event.Event {
	return bed.Ask(session, event.Request{Message: message}, client.OnEvent(func(e event.Event) {
		if e.Type == event.ApprovalNeeded {
			bed.Must(bed.Session(session).Approve(bed.Ctx, e.Call, nil))
		}
	}))
}

func (s site) approval(t *testing.T) {
	shop := s.as(t, "shop")
	for _, session := range []string{"refund", "again"} {
		shop.Shows(approved(shop, session, testbed.Calling("A-1", "refund")), "refund:A-1")
	}
}

func (s site) largeResult(t *testing.T) {
	reply := s.as(t, "shop").Ask("large", event.Request{Skill: "large", Arguments: wire.JSON(testbed.Text{})})
	if !bytes.Equal(reply.Data, wire.JSON(largeText)) {
		t.Errorf("got %d bytes: %.300s", len(reply.Data), wire.JSON(reply))
	}
}

func (s site) journal(t *testing.T) {
	s.as(t, "bank").Say("first", "hello")
	s.as(t, "shop").Say("between", "hello")
	last := s.as(t, "bank").Say("second", "hello")
	js, err := jetstream.New(dial(t, s.url("bank")))
	must(t, err)
	consumer, err := js.Consumer(t.Context(), "SKILLBUS_JOURNAL", "bank")
	must(t, err)
	read := func() (replies []string) {
		for {
			m, err := consumer.Next()
			must(t, err)
			must(t, m.DoubleAck(t.Context()))
			var e event.Event
			must(t, json.Unmarshal(m.Data(), &e))
			if e.Type == event.Reply {
				if replies = append(replies, m.Subject()); e.Request == last.Request {
					return replies
				}
			}
		}
	}
	for range 2 {
		if got := fmt.Sprint(read()); got != "[skillbus.journal.bank.first skillbus.journal.bank.second]" {
			t.Errorf("read the replies of %s", got)
		}
		_, err = js.Conn().RequestWithContext(s.bed.Ctx, "$JS.API.CONSUMER.RESET.SKILLBUS_JOURNAL.bank", []byte(`{"seq":1}`))
		must(t, err)
	}
}

func (s site) shadow(t *testing.T) {
	answer, err := s.operator.Mirror(s.bed.Ctx, &wire.Call{ID: "c1", Session: wire.Session{App: "shop", ID: "shadow"},
		Skill: "echo", Version: "1.0.0", Arguments: wire.JSON(testbed.Text{Text: "hi"})})
	must(t, err)
	if got := wire.JSON(answer); !bytes.Contains(got, []byte("echo:hi")) {
		t.Errorf("got %s", got)
	}
}

// lag reads what KEDA reads, while a skill goes to no workers and back.
func (s site) lag(t *testing.T) {
	// The lag is the calls that wait plus those that run. On a cluster, a worker's last pull can outlive
	// it for a moment, so a call that waits may count as either.
	await := func(lag int) {
		t.Helper()
		eventually(t, fmt.Sprint("the lag is ", lag), func() bool {
			for _, node := range s.cluster {
				info, err := node.Jsz(&server.JSzOptions{Account: "SKILLBUS", Streams: true, Consumer: true})
				must(t, err)
				for _, stream := range info.AccountDetails[0].Streams {
					for _, c := range stream.Consumer {
						if c.Stream == "SKILLBUS_CALLS" && c.Name == "slow-1_0_0" && c.Cluster.Leader == node.Name() {
							return int(c.NumPending)+c.NumAckPending == lag
						}
					}
				}
			}
			return false
		})
	}
	started, finish := make(chan struct{}, 1), make(chan struct{})
	slow := s.bed.Skill("slow", "", func(context.Context, *skill.Call, testbed.Text) (any, error) {
		started <- struct{}{}
		<-finish
		return "finished", nil
	})
	workers, shop := s.as(t, "skills"), s.as(t, "shop")
	stop := workers.Skills(slow.Skill)
	eventually(t, "the agent worker knows the skill", func() bool {
		reply := shop.Ask("probe", event.Request{Skill: "slow", Arguments: []byte(`{"text":{}}`)})
		return reply.Error.Code == string(skill.InputInvalid)
	})
	stop()
	await(0)
	shop.Submit("slow", event.Request{ID: "r", Message: testbed.Calling("", "slow")})
	await(1)
	workers.Skills(slow.Skill)
	<-started
	await(1)
	close(finish)
	reply, err := shop.Session("slow").Await(shop.Ctx, "r")
	must(t, err)
	shop.Shows(reply, "finished")
	await(0)
}
