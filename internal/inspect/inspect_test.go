package inspect_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/skillbus/skillbus/event"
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

func TestStoryOfATurn(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "sensitive: [text]", func(context.Context, *skill.Call, testbed.Text) (any, error) { return 7, nil }),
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

	b.Must(b.Bed.Catalog.Remove(b.Ctx, "lookup", "1.0.0"))
	b.await(func(v *catalog.View) bool { return v.Skill("lookup") == nil })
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
}

func TestTheLastTurnsAndOldTasksOfALongSession(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("echo", "", nil), b.Skill("crunch", "", func(ctx context.Context, call *skill.Call, _ testbed.Text) (any, error) {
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
	b.Deploy("", b.Skill("lookup", "", nil), b.Skill("charge", "side_effects: write", nil), b.Skill("pay", `side_effects: write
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
	b.Until(func() error {
		open, err := b.ApprovalsOf(b.Ctx, wire.Session{App: b.App, ID: "s"})
		if err != nil || len(open) != 1 || string(open[0].Arguments) != `{"text":"***"}` {
			return fmt.Errorf("the approvals are %s: %w", wire.JSON(open), err)
		}
		return nil
	})
}
