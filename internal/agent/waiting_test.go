package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func TestOnlyAnotherPersonWithTheRoleApproves(t *testing.T) {
	b := newBed(t)
	refund := b.Skill("refund", "side_effects: write\napproval: {roles: [supervisor]}", nil)
	stop := b.Deploy("", refund)
	user := &event.User{ID: "u1", Roles: []string{"supervisor"}}
	b.Submit("s", event.Request{ID: "a", Message: testbed.Calling("x", "refund"), User: user})
	call := b.Await("s", event.ApprovalNeeded, "a").Call
	stop()
	b.Agent("")

	for _, by := range []*event.User{nil, {ID: "u2"}, user} {
		b.Must(b.Session("s").Approve(b.Ctx, call, by))
	}
	b.Must(b.Session("other").Approve(b.Ctx, call, &event.User{ID: "u4", Roles: user.Roles}))
	b.Must(b.Session("s").Approve(b.Ctx, call, &event.User{ID: "u3", Roles: user.Roles}))
	b.Must(b.Session("s").Deny(b.Ctx, call, user, "too late"))

	b.Shows(b.Await("s", event.Reply, "a"), "refund:x")
	if by := b.Await("s", event.ApprovalResolved, "a").By; by.ID != "u3" || refund.Runs.Load() != 1 {
		t.Errorf("approved by %s, and run %d times", by.ID, refund.Runs.Load())
	}
	for open, err := range b.Bus.Approvals(b.Ctx, bus.AnySession) {
		b.Must(err)
		t.Errorf("%s is still listed", open.Call)
	}
}

func TestAnApprovalExpires(t *testing.T) {
	b := newBed(t)
	refund := b.Skill("refund", "side_effects: write\napproval: {expires_seconds: 0.1}", nil)
	b.Deploy("", refund)
	if b.Shows(b.Say("s", testbed.Calling("x", "refund")), "denied", "in time"); refund.Runs.Load() != 0 {
		t.Error("the refund ran")
	}
}

func TestTheThreeFallbacks(t *testing.T) {
	b := newBed(t)
	down := func(context.Context, *skill.Call, testbed.Text) (any, error) {
		return nil, skill.Errorf(skill.ServiceUnavailable, "down")
	}
	const once = "retry_policy: {max_attempts: 1}\n"
	b.Deploy("", b.Skill("spare", "", nil), b.Skill("lookup", once+"fallback_skill: spare", down),
		b.Skill("track", once+"fallback_message: Tracking is down.", down), b.Skill("book", once+"handoff: We will call you.", down))
	b.Shows(b.Say("s", testbed.Calling("x", "lookup", "track", "book")), "spare:x", "Tracking is down.", "We will call you.")
	alert, err := b.Bus.Alerts.Last(b.Ctx, bus.AlertSubject(event.AlertHandoff))
	if b.Must(err); !strings.Contains(string(alert.Data), `"skill":"book"`) {
		t.Errorf("the handoff's alert: %s", alert.Data)
	}
}

func TestATaskIsReportedInATurnOfItsOwnAsAToolResult(t *testing.T) {
	b, g := newBed(t), newGate()
	sent := record(b)
	b.Deploy("", b.Skill("report", "async: true", func(ctx context.Context, call *skill.Call, in testbed.Text) (any, error) {
		call.Progress("half way")
		return g.run(ctx, call, in)
	}))
	task := b.Ask("s", event.Request{ID: "a", Message: testbed.Calling("x", "report")}).Tasks[0]
	b.Shows(b.Say("s", "meanwhile"), "results")
	if progress := b.Await("s", event.Progress, "a"); progress.Text != "half way" || progress.Call != task {
		t.Errorf("progress: %s", wire.JSON(progress))
	}
	close(g.open)
	reply := b.Await("s", event.Reply, task)
	if b.Shows(reply, "through:x"); reply.Parent != "a" || modeltest.LastUser(sent.at(-1)) != "meanwhile" {
		t.Errorf("the task's reply %s came of the request %s", wire.JSON(reply), sent.at(-1))
	}
}

func TestACancelledTaskIsRolledBack(t *testing.T) {
	b, g := newBed(t), newGate()
	undo := b.Skill("undo", "side_effects: write\napproval: none", nil)
	b.Deploy("", undo, b.Skill("book", "side_effects: write\napproval: none\nasync: true\ncancel_policy: rollback\nrollback_skill: undo", g.run))
	task := b.Say("s", testbed.Calling("x", "book")).Tasks[0]
	<-g.started
	b.Must(b.Session("s").CancelTask(b.Ctx, task))
	if reply := b.Await("s", event.Reply, task); reply.Status != event.Cancelled || undo.Runs.Load() != 1 {
		t.Errorf("%d rollbacks before %s", undo.Runs.Load(), wire.JSON(reply))
	}
}

func TestAPendingCallIsCompletedOrTimesOut(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("review", "sensitive: [card]", pending), b.Skill("hasty", "pending_timeout_seconds: 0.1", pending))
	b.Submit("s", event.Request{ID: "a", Message: testbed.Calling("x", "review", "hasty")})
	call := b.Await("s", event.CallStarted, "a").Calls[0].ID
	b.Must(b.Session("s").Complete(b.Ctx, call, skill.OK([]byte(`{"verdict":"fine","card":"4111"}`))))
	reply := b.Await("s", event.Reply, "a")
	if b.Shows(reply, "fine", "timeout"); strings.Contains(reply.Text, "4111") {
		t.Errorf("the model saw a sensitive field: %s", reply.Text)
	}
}

func TestAWorkflowWithAPromptStepAnswersByItsTemplate(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "", nil), b.Skill("status", `run:
  steps:
    - {id: order, skill: lookup, arguments: {text: "{arguments.text}"}}
    - {id: words, prompt: "Describe {steps.order}"}
  reply: "{steps.order}, in words: {steps.words}"`, nil))
	reply := b.Say("s", testbed.Calling("A-1", "status"))
	if b.Shows(reply, "lookup:A-1, in words: results"); b.Model.Calls.Load() != 2 || reply.Usage.TotalTokens != 2*modeltest.Usage.TotalTokens {
		t.Errorf("%d model calls used %+v", b.Model.Calls.Load(), reply.Usage)
	}
}

func TestAPlannerPlansAgainAndStaysWithinItsSkills(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	secret := b.Skill("secret", "", nil)
	b.Deploy("agents: {default: {mode: planner, skills: [lookup]}}", b.Skill("lookup", "", nil), secret)
	plan := func(name string) []modeltest.Call {
		return []modeltest.Call{{Name: wire.RunPlan, Arguments: `{"steps":[{"id":"a","skill":"` + name + `","arguments":{"text":"x"}},` +
			`{"id":"b","skill":"lookup","arguments":{"text":"{steps.a}"}}]}`}}
	}
	b.Shows(b.Say("s", modeltest.Script{Rounds: [][]modeltest.Call{plan("secret"), plan("lookup")}}.Message()), "not_found", "lookup:lookup:x")
	if offered := modeltest.Offered(sent.at(0)); len(offered) != 1 || offered[0] != wire.RunPlan || secret.Runs.Load() != 0 {
		t.Errorf("offered %v; the forbidden skill ran %d times", offered, secret.Runs.Load())
	}
}

func pending(context.Context, *skill.Call, testbed.Text) (any, error) { return nil, skill.ErrPending }

func TestACompletionsWordsAreMasked(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("review", "sensitive: [card, text]", pending))
	for id, result := range map[string]skill.Result{
		"ok":     {Status: skill.StatusOK, Data: []byte(`{"card":"4111"}`), Summary: "saw 4111 and hush"},
		"failed": {Status: skill.StatusError, Data: []byte(`{"card":"4111"}`), Message: "saw 4111 and hush"},
	} {
		b.Submit(id, event.Request{ID: "a", Message: testbed.Calling("hush", "review")})
		b.Must(b.Session(id).Complete(b.Ctx, b.Await(id, event.CallStarted, "a").Calls[0].ID, result))
		b.Shows(b.Await(id, event.Reply, "a"), "saw *** and ***")
	}
}

func TestAPendingCallsEndReachesItsMark(t *testing.T) {
	b := newBed(t)
	pay := b.Skill("pay", "side_effects: write\napproval: none\nonce_per: [text]", pending)
	b.Deploy("", pay)
	request := event.Request{ID: "a", Skill: "pay", Arguments: []byte(`{"text":"x"}`)}
	complete := func(id string, result skill.Result) {
		b.Submit(id, request)
		b.Must(b.Session(id).Complete(b.Ctx, b.Await(id, event.CallStarted, "a").Calls[0].ID, result))
		b.Await(id, event.Reply, "a")
	}
	complete("declined", skill.Failure("declined", "no funds"))
	complete("paid", skill.OK([]byte(`"receipt"`)))
	b.Until(func() error { // with no equal call to prompt it
		_, err := b.Bus.Once.Last(b.Ctx, bus.Once.Subject(b.App, "paid", "*"))
		return err
	})
	if reply := b.Ask("again", request); string(reply.Data) != `"receipt"` || pay.Runs.Load() != 2 {
		t.Errorf("%d runs before %s", pay.Runs.Load(), wire.JSON(reply))
	}
}
