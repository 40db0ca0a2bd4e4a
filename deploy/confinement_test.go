package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

// unreachable wants nothing to listen on each subject. Another account's subject is as one that does not exist.
func unreachable(t *testing.T, conn *nats.Conn, subjects ...string) {
	t.Helper()
	for _, subject := range subjects {
		if m, err := conn.Request(subject, nil, 5*time.Second); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: want no responders, got %v, %v", subject, m, err)
		}
	}
}

// readsOf lists the ways to read a subject of a stream.
func readsOf(stream, subject string) (subjects []string) {
	for _, api := range []string{"STREAM.MSG.GET.%s", "STREAM.SNAPSHOT.%s", "DIRECT.GET.%s", "DIRECT.GET.%s." + subject,
		"CONSUMER.CREATE.%s", "CONSUMER.CREATE.%s.mine", "CONSUMER.CREATE.%s.mine." + subject, "CONSUMER.DURABLE.CREATE.%s.mine",
		"CONSUMER.MSG.NEXT.%s.agents", "CONSUMER.MSG.NEXT.%s.shop"} {
		subjects = append(subjects, "$JS.API."+fmt.Sprintf(api, stream))
	}
	return subjects
}

// confined checks what holds for apps and skill workers alike.
func (s site) confined(t *testing.T, conn *nats.Conn) {
	unreachable(t, conn, "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.CREATE.MINE",
		"$JS.API.STREAM.INFO.SKILLBUS_JOURNAL", "$JS.ACK.SKILLBUS_JOURNAL.shop.1.1.1.1.0", "$JS.ACK.SKILLBUS_INBOX.agents.1.1.1.1.0",
		"$JS.API.CONSUMER.RESET.SKILLBUS_JOURNAL.shop", "$KV.SKILLBUS_CATALOG.rollout.echo",
		"skillbus.call.refund.1_0_0", "skillbus.signal.refresh", "skillbus.timer.shop.s.c.wait")
	for _, topic := range []bus.Topic{bus.Chat, bus.Batch, bus.Control, bus.Ask, bus.Journal, bus.Due} {
		unreachable(t, conn, topic.Subject("shop", "s"))
	}
	for stream, topic := range map[string]string{"JOURNAL": "journal", "INBOX": "chat", "BATCH": "batch",
		"OBJECTS": "object", "RESULTS": "result", "TIMERS": "timer"} {
		unreachable(t, conn, readsOf("SKILLBUS_"+stream, "skillbus."+topic+".shop.>")...)
	}
	for stream := range s.operator.JS.StreamNames(t.Context()).Name() {
		for _, change := range []string{"CREATE", "UPDATE", "DELETE", "PURGE", "RESTORE", "MSG.DELETE"} {
			unreachable(t, conn, "$JS.API.STREAM."+change+"."+stream)
		}
		unreachable(t, conn, "$JS.API.CONSUMER.DELETE."+stream+".agents")
	}
}

// overheard lists the subjects that a subscription to everything gets while the shop has a turn.
func (s site) overheard(t *testing.T, conn *nats.Conn) (subjects []string) {
	all, err := conn.SubscribeSync(">")
	must(t, err)
	must(t, conn.Flush())
	shop := s.as(t, "shop")
	for range 2 { // the first gives the subscription time to cross the routes
		shop.Shows(shop.Ask("private", event.Request{Message: testbed.Calling("hi", "echo"), Stream: true}), "echo:hi")
	}
	must(t, conn.Flush())
	for m, err := all.NextMsg(0); err == nil; m, err = all.NextMsg(0) {
		subjects = append(subjects, m.Subject)
	}
	must(t, all.Unsubscribe())
	return subjects
}

// aim sends a request with each of the shop's subjects as the reply subject. It wants every answer to
// stay in the sender's account, and none to be stored or to reach the shop.
func (s site) aim(t *testing.T, conn *nats.Conn, subject, body string) {
	t.Helper()
	shop := dial(t, s.url("shop"))
	heard, err := shop.SubscribeSync("skillbus.*.shop.target")
	must(t, err)
	must(t, shop.Flush())
	for _, topic := range []bus.Topic{bus.Chat, bus.Control, bus.Journal, bus.Event} {
		answers, err := conn.SubscribeSync(topic.Subject("shop", "target"))
		must(t, err)
		must(t, conn.PublishRequest(subject, answers.Subject, []byte(body)))
		_, err = answers.NextMsgWithContext(s.bed.Ctx)
		must(t, err)
	}
	must(t, shop.Flush())
	if m, err := heard.NextMsg(0); err == nil {
		t.Errorf("the answer to %s reached the shop on %s", subject, m.Subject)
	}
	s.untouched(t)
}

func (s site) untouched(t *testing.T) {
	t.Helper()
	for _, stream := range []*bus.Stream{s.operator.Inbox, s.operator.Journal} {
		if m, err := stream.Last(t.Context(), "skillbus.*.shop.target"); !errors.Is(err, bus.ErrNotFound) {
			t.Errorf("%s holds %v, %v", stream.Name(), m, err)
		}
	}
}

func (s site) confinedApp(t *testing.T) {
	conn := dial(t, s.url("bank"))
	s.confined(t, conn)
	unreachable(t, conn, "skillbus.journal.bank.s", "skillbus.result.bank.s", "skillbus.chat.*.s", "skillbus.mirror.echo.1_0_0",
		"$JS.ACK.SKILLBUS_JOURNAL.bank.SKILLBUS_JOURNAL.shop.1.1.1.1.0", // the long form of an acknowledgement
		"$JS.API.CONSUMER.CREATE.SKILLBUS_JOURNAL.bank.skillbus.journal.bank.*",
		"$JS.API.DIRECT.GET.SKILLBUS_OBJECTS.skillbus.object.*.>", "$JS.API.DIRECT.GET.SKILLBUS_OBJECTS.>")
	if heard := s.overheard(t, conn); len(heard) > 0 {
		t.Errorf("the bank heard %v", heard)
	}

	// A request's body cannot replace the subject that the import fixes.
	s.as(t, "shop").Ask("large", event.Request{Skill: "large", Arguments: wire.JSON(testbed.Text{})}, client.LeaveData())
	for _, body := range []string{`{"last_by_subj":"skillbus.object.shop.>"}`, `{"next_by_subj":">"}`, `{"multi_last":[">"]}`, `{"seq":1}`} {
		m, err := conn.RequestWithContext(s.bed.Ctx, "$JS.API.DIRECT.GET.SKILLBUS_OBJECTS.skillbus.object.bank.>", []byte(body))
		must(t, err)
		if len(m.Data) > 0 {
			t.Errorf("%s read %s", body, m.Header.Get(jetstream.SubjectHeader))
		}
	}

	s.aim(t, conn, "skillbus.chat.bank.s", "hello")
	s.aim(t, conn, "skillbus.ask.bank.s", "hello")
	s.aim(t, conn, "$JS.API.CONSUMER.MSG.NEXT.SKILLBUS_JOURNAL.bank", "1")
}

func (s site) confinedSkillWorker(t *testing.T) {
	conn := dial(t, s.url("skills"))
	s.confined(t, conn)
	// What skill workers send and get among themselves. A delivered call or key keeps its own subject.
	theirs := []string{bus.SkillInbox, "skillbus.call.", "skillbus.handoff.", "skillbus.result.", "skillbus.counter.", "$KV.", "$JS.", "_R_."}
	for _, subject := range s.overheard(t, conn) {
		if !slices.ContainsFunc(theirs, func(prefix string) bool { return strings.HasPrefix(subject, prefix) }) {
			t.Errorf("a skill worker heard %s", subject)
		}
	}

	s.aim(t, conn, "$JS.API.STREAM.INFO.SKILLBUS_CALLS", "")
	s.aim(t, conn, "skillbus.claim.shop.s.c", "{}")

	// It may create consumers of the catalog, but one that delivers to a stream's subject never starts.
	js, err := jetstream.New(conn)
	must(t, err)
	pushed, err := js.CreatePushConsumer(t.Context(), "KV_SKILLBUS_CATALOG", jetstream.ConsumerConfig{
		Name: "aimed", FilterSubject: "$KV.SKILLBUS_CATALOG.>", DeliverSubject: "skillbus.journal.shop.target"})
	must(t, err)
	if pushed.CachedInfo().PushBound {
		t.Error("the consumer delivers to the journal")
	}
	s.untouched(t)
}

func TestAnAppCannotImportAnothersSubjects(t *testing.T) {
	file := configure(t)
	apps, err := os.ReadFile("nats/apps.conf")
	must(t, err)
	parts := strings.Split(string(apps), ".shop")
	for i := 1; i < len(parts); i++ {
		slip := strings.Join(parts[:i], ".shop") + ".bank" + strings.Join(parts[i:], ".shop")
		must(t, os.WriteFile(filepath.Join(filepath.Dir(file), "apps.conf"), []byte(slip), 0o600))
		if _, err := server.ProcessConfigFile(file); err == nil || !strings.Contains(err.Error(), "not authorized") {
			t.Errorf("with the bank's subject in import %d of the shop: %v", i, err)
		}
	}
}
