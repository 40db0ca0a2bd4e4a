package inspect_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

type bed struct {
	*testbed.Bed
	inspect.Inspector
}

func newBed(t *testing.T) bed {
	t.Parallel()
	b := testbed.New(t)
	return bed{b, inspect.Inspector{Bus: b.Bus, Catalog: b.Catalog}}
}

func (b bed) story(id string, last int) *inspect.Story {
	b.T.Helper()
	story, err := b.Story(b.Ctx, wire.Session{App: b.App, ID: id}, last)
	b.Must(err)
	return story
}

func (b bed) await(holds func(*catalog.View) bool) {
	_, err := b.Bed.Catalog.Await(b.Ctx, holds)
	b.Must(err)
}

// deploy also waits until the inspector knows the skills, as it hides the arguments of any that it does not.
func (b bed) deploy(skills ...*testbed.Skill) {
	b.Deploy("", skills...)
	b.await(func(v *catalog.View) bool { return len(v.Skills) == len(skills) })
}

func (b bed) remove(name string) {
	b.Must(b.Bed.Catalog.Remove(b.Ctx, name, "1.0.0"))
	b.await(func(v *catalog.View) bool { return v.Version(name, "1.0.0") == nil })
}

func (b bed) awaitApproval(id, arguments string) {
	b.T.Helper()
	b.Until(func() error {
		open, err := b.ApprovalsOf(b.Ctx, wire.Session{App: b.App, ID: id})
		if err != nil || len(open) != 1 || string(open[0].Arguments) != arguments {
			return fmt.Errorf("the approvals are %s, want %s: %w", wire.JSON(open), arguments, err)
		}
		return nil
	})
}

func TestStoryOfATurn(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("lookup", "sensitive: [text]", func(context.Context, *skill.Call, testbed.Text) (any, error) { return 7, nil }),
		b.Skill("refund", "side_effects: write\ndependencies: [lookup]", nil))
	b.Submit("s", event.Request{ID: "r", Message: testbed.Calling("x", "refund"), User: &event.User{ID: "ann"}})
	call := b.Await("s", event.ApprovalNeeded, "r").Call
	b.Submit("s", event.Request{ID: "next", Message: "hi"})
	b.Await("s", event.Accepted, "next")
	turns := b.story("s", 0).Turns
	if w := turns[0].Waiting; len(w) != 1 || w[0].On != inspect.OnApproval || w[0].Call != call || !w[0].Until.After(w[0].Since) {
		t.Errorf("the first turn waits on %+v", w)
	}
	if w := turns[1].Waiting; len(w) != 1 || w[0].On != inspect.OnTurn {
		t.Errorf("the second turn waits on %+v", w)
	}

	b.Must(b.Session("s").Approve(b.Ctx, call, &event.User{ID: "bob"}))
	b.Await("s", event.Reply, "r")
	b.Must(b.Session("s").Feedback(b.Ctx, "r", 5, "quick"))
	b.Ask("s", event.Request{Message: "hi", Agent: "absent"})
	turns = b.story("s", 0).Turns
	turn := turns[0]
	refund := turn.Rounds[0].Calls[0]
	lookup := refund.Children[0]
	got := fmt.Sprintln(turn.User, turn.Status, len(turn.Rounds), turn.Rounds[0].Offered, turn.Usage.TotalTokens, turn.Feedback,
		refund.Version, refund.Verdicts[0].Outcome, refund.Verdicts[0].By, string(refund.Result.Data),
		lookup.Role, string(lookup.Arguments), string(lookup.Result.Data), turns[2].Status)
	if want := `ann ok 2 [lookup refund] 280 [{5 quick}] 1.0.0 approved bob "refund:x" dependency {"text":"***"} 7 rejected` + "\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}

	b.remove("lookup")
	if lookup = b.story("s", 0).Turns[0].Rounds[0].Calls[0].Children[0]; string(lookup.Arguments) != `"***"` {
		t.Errorf("with no manifest the arguments are %s", lookup.Arguments)
	}
}

func TestASkillWithNoWorker(t *testing.T) {
	b := newBed(t)
	b.Bed.Skills(b.Skill("echo", "", nil).Skill)()
	b.Agent("")
	b.await(func(v *catalog.View) bool { return v.Skill("echo") != nil && len(v.Skill("echo").Stable.Workers) == 0 })
	b.Submit("s", event.Request{ID: "r", Message: testbed.Calling("x", "echo")})
	b.Await("s", event.CallStarted, "r")
	if w := b.story("s", 1).Turns[0].Waiting[0]; w.String() != "echo 1.0.0 (it has no worker)" || w.Until.IsZero() {
		t.Errorf("it waits on %#v", w)
	}
	b.Until(func() error {
		// A stopped worker's last pull can outlive it, so the call may count as either.
		if skills, err := b.Inspector.Skills(b.Ctx, true); err != nil || skills[0].Load.Queued+skills[0].Load.Running != 1 {
			return fmt.Errorf("the skills are %s: %w", wire.JSON(skills), err)
		}
		return nil
	})
}

func TestTheLastTurnsAndOldTasksOfALongSession(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("echo", "", nil), b.Skill("crunch", "", func(ctx context.Context, call *skill.Call, _ testbed.Text) (any, error) {
		call.Progress("halfway")
		<-ctx.Done()
		return nil, ctx.Err()
	}), b.Skill("report", "async: true\nrun: {steps: [{id: one, skill: crunch, arguments: {text: x}}]}", nil))
	task := b.Ask("s", event.Request{ID: "r", Skill: "report"}).Tasks[0]
	b.Await("s", event.Progress, "r")
	for i := range 60 {
		b.Say("s", testbed.Calling(fmt.Sprint(i), "echo"))
	}
	all := b.story("s", 0).Turns
	for _, last := range []int{1, 2, 16, 17, 61, 100} {
		if got, want := b.story("s", last).Turns, all[max(len(all)-last, 0):]; len(all) != 61 || string(wire.JSON(got)) != string(wire.JSON(want)) {
			t.Errorf("the last %d of %d turns: got %d, or they differ", last, len(all), len(got))
		}
	}
	tasks, err := b.Tasks(b.Ctx, b.App)
	if err != nil || len(tasks) != 1 || tasks[0].Call != task || tasks[0].Progress != "halfway" || tasks[0].Waiting[0].Skill != "crunch" {
		t.Errorf("got %+v, %v", tasks, err)
	}
}

func TestPagesListEachSessionOnce(t *testing.T) {
	b := newBed(t)
	b.Must(b.Bed.Bus.Ensure(b.Ctx, b.Bed.Bus.Journal))
	var want []string // latest first
	last := map[string]uint64{}
	write := func(app, id string) {
		r := session.Record{Event: event.Event{Type: event.Reply, Request: "r", Status: event.Rejected},
			Format: session.Format, Prev: last[id], Facts: []session.Fact{{Replied: true}}}
		var err error
		last[id], err = store.Journal{Bus: b.Bed.Bus}.Append(b.Ctx, wire.Session{App: app, ID: id}, &r)
		b.Must(err)
		want = append([]string{id}, slices.DeleteFunc(want, func(each string) bool { return each == id })...)
	}
	write("rare", "needle")
	for i := range 1500 {
		write("shop", fmt.Sprint("s", i*i%401))
	}
	var got []string
	for q := (inspect.Query{Limit: 37}); ; {
		page, err := b.Sessions(b.Ctx, q)
		b.Must(err)
		for _, s := range page.Sessions {
			got = append(got, s.Session)
		}
		if q.Before = page.Next; page.Next == 0 {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if page, err := b.Sessions(b.Ctx, inspect.Query{App: "rare"}); err != nil || len(page.Sessions) != 1 || page.Next != 0 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestChildrenHideWhatTheirParentCallsSensitive(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("lookup", "", nil), b.Skill("charge", "side_effects: write", nil), b.Skill("pay", `side_effects: write
sensitive: [text]
dependencies: [lookup]
run:
  steps:
    - {id: words, prompt: "Describe {arguments.text}"}
    - {id: charge, skill: charge, arguments: {text: "{arguments.text}"}}`, nil))
	for _, id := range []string{"other", "s"} {
		b.Submit(id, event.Request{ID: "r", Skill: "pay", Arguments: []byte(`{"text":"4111"}`)})
		b.Await(id, event.ApprovalNeeded, "r")
	}
	var got []string
	for _, child := range b.story("s", 0).Turns[0].Rounds[0].Calls[0].Children {
		got = append(got, string(child.Arguments))
	}
	if want := []string{`{"text":"***"}`, `{"prompt":"***"}`, `{"text":"***"}`}; !slices.Equal(got, want) {
		t.Errorf("the children's arguments are %v", got)
	}
	b.awaitApproval("s", `{"text":"***"}`)
	b.remove("pay")
	b.awaitApproval("s", `{"text":"***"}`)

	_, err := b.Bed.Bus.Journal.Publish(b.Ctx, bus.Journal.Subject(b.App, "s"), nil, []byte("not a record"))
	b.Must(err)
	b.awaitApproval("s", `"***"`)
	_, err = b.Tasks(b.Ctx, "")
	b.Must(err)
}

func TestAnApproverSeesTheArgumentsAfterAnUpgrade(t *testing.T) {
	b := newBed(t)
	refund := b.Skill("refund", "side_effects: write", nil)
	b.deploy(refund)
	b.Submit("s", event.Request{ID: "r", Skill: "refund", Arguments: []byte(`{"text":"A-1"}`)})
	b.Await("s", event.ApprovalNeeded, "r")
	next := refund.Manifest
	next.Version = "2.0.0"
	b.Must(b.Bed.Catalog.Register(b.Ctx, next))
	b.remove("refund")
	b.awaitApproval("s", `{"text":"A-1"}`)
}

func TestARefusedCallKeepsItsSecretsOnceItsSkillIsGone(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("pay", "sensitive: [text]\nroles: [staff]", nil))
	b.Ask("s", event.Request{Skill: "pay", Arguments: []byte(`{"text":"4111"}`)})
	b.remove("pay")
	if call := b.story("s", 0).Turns[0].Rounds[0].Calls[0]; call.Result.Code != skill.Forbidden || string(call.Arguments) != `"***"` {
		t.Errorf("the call is %s", wire.JSON(call))
	}
}

func TestABuiltInToolsArgumentsAreShown(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("echo", "", nil))
	b.Ask("s", event.Request{Message: testbed.Calling("refunds", wire.SearchSkills)})
	if call := b.story("s", 0).Turns[0].Rounds[0].Calls[0]; string(call.Arguments) != `{"text":"refunds"}` {
		t.Errorf("the call is %s", wire.JSON(call))
	}
}

func TestTheLastTurnsAreCountedInRequests(t *testing.T) {
	b := newBed(t)
	b.deploy(b.Skill("refund", "side_effects: write", nil))
	want := func(id string, last int, requests ...string) {
		t.Helper()
		var got []string
		for _, turn := range b.story(id, last).Turns {
			got = append(got, turn.Request)
		}
		if !slices.Equal(got, requests) {
			t.Errorf("the last %d of the session %s are %v, want %v", last, id, got, requests)
		}
	}

	b.Ask("history", event.Request{ID: "a", Message: "hi"})
	b.Ask("history", event.Request{ID: "b", Message: "hi", History: make([]event.Exchange, 5)})
	want("history", 2, "a", "b")

	for i := range 150 {
		b.Ask("rejected", event.Request{ID: fmt.Sprint(i), Message: "hi", Agent: "absent"})
	}
	want("rejected", 2, "148", "149")

	b.Submit("busy", event.Request{ID: "running", Skill: "refund", Arguments: []byte(`{"text":"x"}`)})
	b.Submit("busy", event.Request{ID: "queued", Message: "hi"})
	for _, id := range []string{"early", "late"} {
		b.Ask("busy", event.Request{ID: id, Message: "hi", OnBusy: event.Reject})
	}
	want("busy", 1, "running", "queued", "late")
}

func TestARequestIsToldOnceWhileAWorkerTakesItIn(t *testing.T) {
	b := newBed(t)
	b.Agent("")
	for i := range 200 {
		id := fmt.Sprint("s", i)
		b.Submit(id, event.Request{Message: "hi", Agent: "absent"}) // a rejection leaves the inbox soonest
		if story := b.story(id, i%2); len(story.Turns)+len(story.Unread) != 1 {
			t.Fatalf("the story is %s", wire.JSON(story))
		}
	}
}

func TestAnUnreadableSessionDoesNotHideTheOthers(t *testing.T) {
	b := newBed(t)
	journal := b.Bed.Bus.Journal
	b.Must(b.Bed.Bus.Ensure(b.Ctx, journal))
	sound := wire.JSON(session.Record{Event: event.Event{Type: event.Reply, Request: "r", Status: event.Rejected},
		Format: session.Format, Facts: []session.Fact{{Replied: true}}})
	for i, record := range []string{string(sound), `{"format":99}`, "not JSON"} {
		_, err := journal.Publish(b.Ctx, bus.Journal.Subject("shop", fmt.Sprint(i)), nil, []byte(record))
		b.Must(err)
	}
	page, err := b.Sessions(b.Ctx, inspect.Query{})
	b.Must(err)
	var got []event.Status
	for _, s := range page.Sessions {
		got = append(got, s.Status)
	}
	if want := []event.Status{inspect.Unreadable, inspect.Unreadable, event.Rejected}; !slices.Equal(got, want) || page.Sessions[0].Active.IsZero() {
		t.Errorf("got %+v", page.Sessions)
	}
}
