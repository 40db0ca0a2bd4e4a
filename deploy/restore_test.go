package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

func TestRestoreFromAColdCopy(t *testing.T) {
	t.Parallel()
	carriesOn(t, func(old *server.Server) *server.Server {
		from, to := filepath.Dir(old.StoreDir()), t.TempDir()
		stopNATS(old)
		must(t, os.CopyFS(to, os.DirFS(from)))
		return startNATS(t, &server.Options{StoreDir: to})
	})
}

func TestRestoreFromAnAccountBackup(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("nats"); err != nil {
		t.Skip("the nats command is not on PATH")
	}
	run := func(s *server.Server, args ...string) {
		if output, err := exec.CommandContext(t.Context(), "nats", append(args, "--no-context", "--server", s.ClientURL())...).CombinedOutput(); err != nil {
			t.Fatalf("nats %v: %v\n%s", args, err, output)
		}
	}
	carriesOn(t, func(old *server.Server) *server.Server {
		backup, fresh := t.TempDir(), startNATS(t, &server.Options{StoreDir: t.TempDir()})
		run(old, "backup", "account", backup, "--force")
		run(fresh, "backup", "restore", "account", backup)
		stopNATS(old)
		return fresh
	})
}

// carriesOn leaves work in every state, has move bring it to a new server, and goes on there with an empty Redis.
func carriesOn(t *testing.T, move func(old *server.Server) *server.Server) {
	old := startNATS(t, &server.Options{StoreDir: t.TempDir()})
	bed := at(t, testbed.New(t), old.ClientURL())
	refund := bed.Skill("refund", "side_effects: write\nonce_per: [text]", nil)
	stopSkills, stopAgent := bed.Skills(refund.Skill), bed.Agent("")
	// A finished message stays in the inbox for a while, and this erase must not be obeyed twice.
	bed.Say("chat", "erased")
	must(t, bed.Session("chat").Erase(bed.Ctx))
	bed.Say("chat", "first")
	_, err := dial(t, bed.NATSURL).RequestWithContext(bed.Ctx, "skillbus.chat."+bed.App+".chat", []byte("no id"))
	must(t, err)
	bed.Say("chat", "first again")
	bed.Shows(approved(bed, "paid", testbed.Calling("A-1", "refund")), "refund:A-1")
	bed.Submit("waiting", event.Request{ID: "r", Message: testbed.Calling("B-2", "refund")})
	needed := bed.Await("waiting", event.ApprovalNeeded, "r")
	stopAgent()
	stopSkills()
	bed.Submit("chat", event.Request{ID: "queued", Message: "second"})

	bed = at(t, bed, move(old).ClientURL())
	bed.RedisURL = "redis://" + miniredis.RunT(t).Addr()
	restored := bustest.Connect(t, bed.NATSURL)
	oldest, err := restored.Inbox.Next(bed.Ctx, ">", 0)
	must(t, err)
	if born := restored.Inbox.Created(); born.After(oldest.Time) {
		t.Errorf("the inbox seems made anew at %s, so what was admitted at %s would be admitted again", born, oldest.Time)
	}
	bed.Deploy("", refund)

	bed.Await("chat", event.Reply, "queued")
	var history atomic.Pointer[[]string]
	bed.Model.Observe(func(body []byte) { history.Store(new(modeltest.Users(body))) })
	bed.Say("chat", "third")
	if got := *history.Load(); !slices.Equal(got, []string{"first", "no id", "first again", "second", "third"}) {
		t.Errorf("the model was sent %q", got)
	}

	var open []string
	for approval, err := range restored.Approvals(bed.Ctx, wire.Session{App: bed.App, ID: "*"}) {
		must(t, err)
		open = append(open, approval.Call)
	}
	if !slices.Equal(open, []string{needed.Call}) {
		t.Errorf("the open approvals are %q, want %q", open, needed.Call)
	}
	must(t, bed.Session("waiting").Approve(bed.Ctx, needed.Call, nil))
	bed.Shows(bed.Await("waiting", event.Reply, "r"), "refund:B-2")

	bed.Shows(approved(bed, "again", testbed.Calling("A-1", "refund")), "refund:A-1")
	if n := refund.Runs.Load(); n != 2 {
		t.Errorf("two orders were refunded in %d runs", n)
	}
}
