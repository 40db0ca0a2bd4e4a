package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

const takesText = "input_schema: {type: object, properties: {text: {type: string}}}\n"

func TestAnOperatorsDay(t *testing.T) {
	r := newRig(t)
	page := r.browse()
	refund := r.Skill("refund", takesText+"side_effects: write\napproval: {roles: [supervisor]}", nil)
	r.Deploy("", refund, r.Skill("echo", takesText+"description: Repeats "+markup, nil))
	shop := r.service(func(w http.ResponseWriter, request *http.Request) { fmt.Fprintf(w, `{"asked":%q}`, request.URL.Path) })
	r.console([]string{shop}, nil)

	page.signIn(appKey)
	page.sees("needs an operator's key")
	page.signIn(operatorKey)

	page.say(`echo {"text": "` + markup + `"}`)
	page.seesMarkupAsText(`echo {"text": "`)
	page.press("echo")
	page.seesMarkupAsText(`"echo:`)

	page.say(`refund {"text": "A-\u202e12"}`)
	page.seesApprovalOf(`A-\u202e12`) // as it is, the character would show A-21
	page.press("Deny")
	page.fill("reason", "too late")
	page.press("Deny")
	page.sees("refund failed (denied)")
	page.say(`refund {"text": "A-2"}`)
	page.seesApprovalOf("A-2")
	page.sees("needs the role supervisor")
	page.press("Approve")
	page.sees("refund:A-2")
	if runs := refund.Runs.Load(); runs != 1 {
		t.Errorf("the refund ran %d times", runs)
	}

	r.stalled.Store(true)
	page.say("hello")
	page.sees("Let me think")
	page.press("Cancel")
	page.sees("cancelled")
	r.stalled.Store(false)

	page.open("/skills")
	page.seesMarkupAsText("Repeats ")

	page.open("/new")
	page.fill("name", "check_stock", "description", "Tell the customer whether a product is in stock.", "triggers", "Is K-200 in stock?",
		"parameter", "sku", "effects", "no_op", "url", r.url)
	page.sees("is not listed")
	page.fill("url", shop+"/stock/{arguments.sku}")
	page.press("Start in shadow")
	page.sees("Nothing is recorded yet")
	page.press("Promote")
	page.fill("reason", "it is ready")
	page.press("Promote")
	page.sees("This version is live")
	page.open("/skills/check_stock")
	page.sees("support-lead", "it is ready")

	page.open("/new")
	page.fill("name", "stock_answer", "description", "Answer a question about stock.", "parameter", "sku", "effects", "no_op", "kind", "steps",
		"step", "stock", "skill", "check_stock", "arguments", `{"sku": "{arguments.sku}"}`, "reply", "We looked at {steps.stock.asked}.")
	page.press("Start in shadow")
	page.press("Promote")
	page.press("Promote")
	page.sees("This version is live")
	page.open("/playground")
	page.say(`stock_answer {"sku": "K-200"}`)
	page.sees("We looked at /stock/K-200.")
}

func TestTheSessionPageNamesWhatHoldsARequestUp(t *testing.T) {
	r := newRig(t)
	page := r.browse()
	r.Skills(r.Skill("refund", takesText+"side_effects: write\napproval: {roles: [supervisor]}", nil).Skill,
		r.Skill("later", takesText, func(context.Context, *skill.Call, testbed.Text) (any, error) {
			return nil, skill.ErrPending
		}).Skill,
		r.Skill("flaky", takesText+"async: true\nbreaker: {failures: 1, open_seconds: 600}\nretry_policy: {max_attempts: 1}",
			func(context.Context, *skill.Call, testbed.Text) (any, error) { return nil, errors.New("down") }).Skill)
	r.Skills(r.Skill("gone", takesText, nil).Skill)()
	r.Agent("")()
	r.key = ""
	r.console(nil, nil)
	page.load()
	stuck := func(session string, request event.Request, cause string) {
		t.Helper()
		r.Submit(session, request)
		page.open("/sessions/shop/" + session)
		page.sees(cause)
	}

	stuck("unread", event.Request{Message: "hello"}, "goes on as soon as you start agent-worker")
	r.Agent("")
	stuck("gone", event.Request{Skill: "gone"}, "No skill worker serves gone 1.0.0")
	page.sees("must start within")
	stuck("rejected", event.Request{Message: "hello", Agent: "absent"}, "A rejected request")
	stuck("gone", event.Request{Message: "hello"}, "Waiting for an earlier turn")
	stuck("refund", event.Request{ID: "r", Message: "refund A-1"}, "Waiting for approval of refund")
	page.press("Approve")
	r.Shows(r.Await("refund", event.Reply, "r"), "refund:")
	stuck("later", event.Request{Skill: "later"}, "Waiting for later to be completed")
	page.press("Complete by hand")
	page.fill("result", `{"status": "ok", "data": 12345678901234567891}`)
	page.press("Complete")
	page.sees("12345678901234567891")
	r.Await("first", event.Reply, r.Say("first", "flaky").Tasks[0])
	stuck("flaky", event.Request{Message: "flaky"}, "The breaker of flaky 1.0.0 is open")
	page.press("Cancel task")
	page.sees("The task flaky ended")
	r.stalled.Store(true)
	stuck("model", event.Request{Message: "hello"}, "Waiting for the model")
	page.open("/sessions")
	page.sees("No skill worker serves gone 1.0.0", "Waiting for the model")
}
