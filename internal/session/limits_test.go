package session_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
)

func expect(t *testing.T, p *sessiontest.Player, script, want string) {
	t.Helper()
	if got := p.Play(script); !strings.Contains(got, want) {
		t.Fatalf("%.80s\ngave %.500s\nwant %s", script, got, want)
	}
}

func chat(n int, message string) string {
	return fmt.Sprintf(`chat {"id":"r%d","message":%q}`+"\n", n, message)
}

func calls(n int, name string) string {
	return "call " + strings.Join(slices.Repeat([]string{name}, n), "; ") + "\n"
}

func TestTheQueueIsLimited(t *testing.T) {
	for message, room := range map[string]int{"hi": session.MaxQueued, strings.Repeat("x", 500<<10): session.MaxQueuedBytes/(500<<10) + 1} {
		p := sessiontest.NewPlayer()
		for n := range 1 + room {
			expect(t, p, chat(n, message), "accepted")
		}
		expect(t, p, chat(-1, "hi"), `"code":"busy"`)
		expect(t, p, "say Done.\n"+chat(-2, "hi"), "accepted")
	}
}

func TestOnlyTheLastRequestsAreRecognised(t *testing.T) {
	p := sessiontest.NewPlayer()
	for n := range session.MaxRecent + 1 {
		p.Play(chat(n, "hi") + "summarize Hello.")
	}
	expect(t, p, chat(1, "hi"), "recall")
	expect(t, p, chat(0, "hi"), "accepted")
}

func TestARoundIsLimited(t *testing.T) {
	expect(t, sessiontest.NewPlayer(), chat(1, "hi")+calls(session.MaxRoundCalls, "lookup"), "send $lookup64")
	expect(t, sessiontest.NewPlayer(), chat(1, "hi")+calls(session.MaxRoundCalls+1, "lookup"), `"code":"model_failed"`)
}

func TestOpenCallsAreLimited(t *testing.T) {
	p := sessiontest.NewPlayer()
	for n := range session.MaxOpenCalls / session.MaxRoundCalls {
		p.Play(chat(n, "hi") + calls(session.MaxRoundCalls, "export") + "say Started.")
	}
	if len(p.State.Calls) != session.MaxOpenCalls {
		t.Fatalf("%d tasks are open", len(p.State.Calls))
	}
	expect(t, p, `chat {"skill":"lookup"}`, `"code":"quota_exceeded"`)
}

func TestCallsNestOnlySoDeep(t *testing.T) {
	p := sessiontest.NewPlayer()
	expect(t, p, `chat {"skill":"ouroboros"}`, `"code":"quota_exceeded"`)
	if !p.State.Idle() {
		t.Error("the session is not idle")
	}
}

func TestTheLargestOldValuesGo(t *testing.T) {
	p, half := sessiontest.NewPlayer(), strings.Repeat("x", session.MaxValuesBytes/2)
	p.Play(chat(1, "hi") + calls(2, "lookup") +
		`report $lookup {"status":"ok","next_context":{"small":1,"old":"` + half + `"}}` + "\n" +
		`report $lookup2 {"status":"ok","next_context":{"new":"` + half + `"}}`)
	if v := p.State.Values; len(v) != 2 || v["small"] == nil || v["new"] == nil {
		t.Errorf("%d values are kept; want small and new", len(v))
	}
}

func TestALongResultIsShortenedAfterItsSummary(t *testing.T) {
	p := sessiontest.NewPlayer()
	p.Play(chat(1, "hi") + "call lookup\n" + `report $lookup {"status":"ok","summary":"In short.","data":"` + strings.Repeat("é", session.MaxShownBytes) + `"}`)
	text := p.State.Turn.Messages[2].Text
	if want := "In short.\n" + strings.Repeat("é", session.MaxShownBytes/2) + "\n"; !strings.HasPrefix(text, want) || !session.IsShortened(text) {
		t.Errorf("the model is shown %d bytes: %.40s", len(text), text)
	}
}

// The tests below need a state between two records of one step, or two futures of one state.

func TestTwoDecisionsFromOneStateShareNothing(t *testing.T) {
	p := sessiontest.NewPlayer()
	for n := range 20 { // so that every list has had spare capacity
		p.Play(chat(n, "hi") + "call lookup\nok " + []string{"$lookup", fmt.Sprint("$lookup", n+1)}[min(n, 1)])
		answer := func(text string) *session.State {
			a := session.Answer{Question: p.State.Turn.Question()}
			a.Message.Text = text
			return p.State.Decide(p.Env, p.State.Driver(), a).State
		}
		first := answer("yes")
		before := string(wire.JSON(first))
		if answer("no"); string(wire.JSON(first)) != before {
			t.Fatalf("in turn %d the second decision changed the first", n)
		}
		p.Play("say Done.")
	}
}

func TestAReleaseGoesFurtherUnderItsMessage(t *testing.T) {
	p := sessiontest.NewPlayer()
	p.Play(chat(1, "hi"))
	answer := session.Answer{Question: p.State.Turn.Question()}
	if err := wire.Unmarshal([]byte(`{"calls":[{"name":"lookup"},{"name":"refund"}]}`), &answer.Message); err != nil {
		t.Fatal(err)
	}
	half := p.State.Decide(p.Env, "m1", answer).State
	rest := half.Decide(p.Env, "m1", session.Release{})
	if rest.Record.Type != event.ApprovalNeeded || len(rest.State.Owed(sessiontest.Session, "m1")) != 2 {
		t.Errorf("the release wrote %s", wire.JSON(rest.Record))
	}
}
