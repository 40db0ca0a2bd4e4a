package shadow_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/rollout/rollouttest"
	"github.com/skillbus/skillbus/internal/shadow"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	inShadow  = "stage: shadow\n"
	version2  = "version: 2.0.0\nstage: shadow\n"
	effectful = "side_effects: write\napproval: none\n"
)

type bed struct{ *testbed.Bed }

func newBed(t *testing.T) bed {
	t.Parallel()
	return bed{testbed.New(t)}
}

type run = func(context.Context, *skill.Call, testbed.Text) (any, error)

func returns(value func(text string) any) run {
	return func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) { return value(in.Text), nil }
}

func (b bed) report(name string, holds func(*shadow.Report) bool) *shadow.Report {
	b.T.Helper()
	return rollouttest.Until(b.Bed, func() (*shadow.Report, error) {
		return shadow.Summarize(b.Ctx, b.Bus, b.Catalog.View(), shadow.Query{Skill: name, Samples: 10})
	}, holds)
}

// stored is every record, with its subject.
func (b bed) stored() string {
	var all strings.Builder
	for m, err := range shadow.Stream(b.Bus).Scan(b.Ctx, bus.Range{}) {
		b.Must(err)
		fmt.Fprintln(&all, m.Subject, string(m.Data))
	}
	return all.String()
}

// preferring makes the model call one skill, or another where that is offered.
func preferring(usual, preferred, arguments string) string {
	return modeltest.Script{Rounds: [][]modeltest.Call{{{Name: usual, Arguments: `{"text":"x"}`}}},
		Prefer: &modeltest.Call{Name: preferred, Arguments: arguments}}.Message()
}

func offers(body []byte, name string) bool { return slices.Contains(modeltest.Offered(body), name) }

func TestAShadowSkillIsReportedOn(t *testing.T) {
	b := newBed(t)
	faq := b.Skill("faq", inShadow+"input_schema: {type: object, required: [text]}", nil)
	b.Deploy("apps: {$APP: {tokens_per_day: 900}}", b.Skill("policy", "", nil), faq)
	for i, message := range []string{preferring("policy", "faq", `{"text":"hours"}`), preferring("policy", "faq", `{}`), "hello"} {
		b.Shows(b.Say(fmt.Sprint(i), message), "results")
	}
	r := b.report("faq", func(r *shadow.Report) bool { return r.Tokens == int64(5*modeltest.Usage.TotalTokens) })
	if r.Offered != 3 || r.Triggered != 2 || r.Calls != 2 || r.Executed != 1 || r.ErrorCodes[skill.InputInvalid] != 1 ||
		r.Displaced["policy"] != 2 || faq.Runs.Load() != 1 || !strings.Contains(string(wire.JSON(r.Triggers)), `"arguments":{"text":"hours"}`) ||
		!strings.HasPrefix(r.Triggers[0].Side.Message, "script") || strings.Contains(b.stored(), "hello") {
		t.Errorf("the report is %s", wire.JSON(r))
	}
	b.Shows(b.Say("more", "hello"), "results") // the live turns have spent 700 tokens, and the shadow as many
}

func TestAShadowVersionIsCompared(t *testing.T) {
	b := newBed(t)
	type object = map[string]any
	b.Deploy("",
		b.Skill("lookup", "", returns(func(text string) any { return object{"id": text, "at": 1, "lines": []int{1, 2}} })),
		b.Skill("lookup", version2+"shadow: {ignore: [at]}", func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
			switch in.Text {
			case "odd":
				return object{"id": in.Text, "lines": []int{1, 3}, "new": true}, nil
			case "bad":
				return nil, skill.Errorf(skill.NotFound, "no such thing")
			}
			return object{"lines": []int{1, 2}, "at": 2, "id": in.Text}, nil
		}))
	for _, text := range []string{"a", "odd", "bad"} {
		b.Shows(b.Say(text, testbed.Calling(text, "lookup")), `"at":1`)
	}
	r := b.report("lookup", func(r *shadow.Report) bool { return r.Calls == 3 })
	if r.Agreed != 1 || r.Differed != 2 || r.Errors != 1 || r.LiveErrors != 0 || r.Latency.P50 == 0 || r.LiveLatency.P50 == 0 ||
		string(wire.JSON(r.Fields)) != `{"(outcome)":1,"lines.1":1,"new":1}` || b.Model.Calls.Load() != 6 {
		t.Errorf("after %d requests to the model the report is %s", b.Model.Calls.Load(), wire.JSON(r))
	}
}

func TestANewDescriptionGetsASideRequest(t *testing.T) {
	b := newBed(t)
	next := b.Skill("lookup", version2+"description: Something else entirely.", nil)
	b.Deploy("", b.Skill("lookup", "", nil), next)
	b.Model.Override(func(w http.ResponseWriter, body []byte) bool {
		shun := strings.Contains(string(body), "Something else") && strings.Contains(modeltest.LastUser(body), "shun")
		if shun {
			fmt.Fprint(w, `{"choices":[{"message":{"role":"assistant","content":"no"},"finish_reason":"stop"}]}`)
		}
		return shun
	})
	b.Say("a", testbed.Calling("x", "lookup"))
	b.Say("b", testbed.Calling("shun", "lookup"))
	b.report("lookup", func(r *shadow.Report) bool { return r.Triggered == 1 && r.Missed == 1 && r.Agreed == 2 && r.Calls == 2 })
	if n := next.Runs.Load(); n != 2 {
		t.Errorf("two live calls ran the shadow %d times", n)
	}
}

func TestAVersionThatSelectionDropsIsMissed(t *testing.T) {
	b := newBed(t)
	skills := []*testbed.Skill{b.Skill("find", "description: Counts zebras.", nil), b.Skill("find", version2+"description: Tallies equids.", nil)}
	for i := range 20 {
		skills = append(skills, b.Skill(fmt.Sprint("filler", i), "description: Says hello.", nil))
	}
	b.Deploy("", skills...)
	b.Model.Override(func(w http.ResponseWriter, body []byte) bool {
		first := !strings.Contains(string(body), "tool_call_id")
		if first {
			fmt.Fprint(w, `{"choices":[{"message":{"role":"assistant","tool_calls":[{"id":"a","type":"function",`+
				`"function":{"name":"find","arguments":"{\"text\":\"x\"}"}}]},"finish_reason":"tool_calls"}]}`)
		}
		return first
	})
	b.Say("s", "zebras")
	if r := b.report("find", func(r *shadow.Report) bool { return r.Missed == 1 }); r.Offered != 0 || r.Misses[0].Side.Message != "zebras" {
		t.Errorf("the report is %s", wire.JSON(r))
	}
}

func TestNoPathRunsAnEffectfulSkill(t *testing.T) {
	b := newBed(t)
	refund, ship, shipNext := b.Skill("refund", inShadow+effectful, nil), b.Skill("ship", effectful, nil), b.Skill("ship", version2+effectful, nil)
	costly, spare := b.Skill("costly", inShadow+"side_effects: costly", nil), b.Skill("spare", inShadow, nil)
	var wet atomic.Int64
	dry := b.Skill("dry", inShadow+effectful+"dry_run: true", func(_ context.Context, c *skill.Call, _ testbed.Text) (any, error) {
		if !c.Context.DryRun {
			wet.Add(1)
		}
		return "ok", nil
	})
	down := func(context.Context, *skill.Call, testbed.Text) (any, error) {
		return nil, skill.Errorf(skill.ServiceUnavailable, "down")
	}
	b.Deploy("", b.Skill("policy", "", nil), refund, ship, shipNext, costly, spare, dry,
		b.Skill("flow", inShadow+effectful+"dry_run: true\nrun: {steps: [{id: a, skill: ship}]}", nil),
		b.Skill("needy", inShadow+effectful+"dry_run: true\ndependencies: [ship]", nil),
		b.Skill("live_flow", effectful+"run: {steps: [{id: a, skill: refund}]}", nil),
		b.Skill("live_needy", effectful+"dependencies: [refund]", nil),
		b.Skill("live_frail", "fallback_skill: spare\nretry_policy: {max_attempts: 1}", down))

	for _, name := range []string{"refund", "costly", "dry", "flow", "needy"} { // the model chooses it on the side
		b.Shows(b.Say(name, preferring("policy", name, `{"text":"x"}`)), "policy:x")
		b.report(name, func(r *shadow.Report) bool { return r.Calls == 1 })
	}
	b.Shows(b.Say("named", testbed.Calling("x", "refund")), "not_found")
	for _, name := range []string{"refund", "dry", "live_flow", "live_needy", "live_frail"} {
		if reply := b.Ask("direct", event.Request{Skill: name, Arguments: []byte(`{"text":""}`)}); reply.Status != event.Failed {
			t.Errorf("a direct call to %s gives %s", name, wire.JSON(reply))
		}
	}
	b.Shows(b.Say("copied", testbed.Calling("x", "ship")), "ship:x")
	b.report("ship", func(r *shadow.Report) bool { return r.Calls == 1 && r.Executed == 0 })
	if sent, err := shadow.Replay(b.Ctx, b.Bus, b.Catalog.View(), "ship", "2.0.0", 10); sent != 1 || err != nil {
		t.Errorf("replayed %d, %v", sent, err)
	}
	got := []int64{refund.Runs.Load(), costly.Runs.Load(), spare.Runs.Load(), shipNext.Runs.Load(), wet.Load(), dry.Runs.Load(), ship.Runs.Load()}
	if want := []int64{0, 0, 0, 0, 0, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("the runs are %v, want %v", got, want)
	}
}

func TestAShadowThatMisbehavesChangesNoReply(t *testing.T) {
	for name, c := range map[string]struct {
		run   run
		turns int
		shows func(*shadow.Report) bool
	}{
		"hangs": {func(ctx context.Context, _ *skill.Call, _ testbed.Text) (any, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, 80, func(r *shadow.Report) bool { return r.Skipped == 72 && r.Calls == 0 }},
		"crashes": {func(context.Context, *skill.Call, testbed.Text) (any, error) { panic("a bug") },
			8, func(r *shadow.Report) bool { return r.ErrorCodes[skill.ExecutionFailed] == 8 }},
		"floods": {returns(func(string) any { return strings.Repeat("x", 2<<20) }),
			3, func(r *shadow.Report) bool { return r.Differed == 3 && len(wire.JSON(r)) < 5000 }},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Deploy("", b.Skill("lookup", "", nil), b.Skill("lookup", version2, c.run))
			for i := range c.turns {
				if reply := b.Ask(fmt.Sprint(i), event.Request{Skill: "lookup", Arguments: []byte(`{"text":""}`)}); string(reply.Data) != `"lookup:"` {
					t.Fatalf("the reply is %s", wire.JSON(reply))
				}
			}
			b.report("lookup", c.shows)
		})
	}
}

func TestSideRequestsYield(t *testing.T) {
	for name, c := range map[string]struct {
		config string
		answer func(http.ResponseWriter)
		most   int64
	}{
		"to a 429":        {answer: func(w http.ResponseWriter) { w.WriteHeader(http.StatusTooManyRequests) }, most: 10},
		"when they fail":  {answer: func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) }, most: 20},
		"to a rate limit": {config: "models: {default: {base_url: $URL, model: m, requests_per_minute: 60}}"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Deploy(strings.ReplaceAll(c.config, "$URL", b.ModelURL), b.Skill("faq", inShadow, nil))
			var asked atomic.Int64
			b.Model.Override(func(w http.ResponseWriter, body []byte) bool {
				if !offers(body, "faq") {
					return false
				}
				asked.Add(1)
				c.answer(w)
				return true
			})
			turns := 2*c.most + 1
			for i := range turns {
				b.Shows(b.Say(fmt.Sprint(i), "hello"), "results")
				if i < c.most && i == c.most/2 { // or every turn could end before the first refusal is heard
					b.report("faq", func(r *shadow.Report) bool { return r.Skipped+r.ModelErrors == i+1 })
				}
			}
			b.report("faq", func(r *shadow.Report) bool { return r.Skipped+r.ModelErrors == turns })
			if n := asked.Load(); n > c.most {
				t.Errorf("%d side requests were made", n)
			}
		})
	}
}

func TestOnlyWhatWouldBeOfferedAndIsSampledIsAsked(t *testing.T) {
	b := newBed(t)
	skills := []*testbed.Skill{b.Skill("half", inShadow+"shadow: {sample_ratio: 0}\ndescription: Greets with hello.", nil),
		b.Skill("zebra", inShadow+"description: Counts zebras.", nil), b.Skill("staff", inShadow+"roles: [staff]\ndescription: Says hello.", nil)}
	for i := range 20 {
		skills = append(skills, b.Skill(fmt.Sprint("filler", i), "description: Says hello.", nil))
	}
	b.Deploy("", skills...)()
	_, err := b.Catalog.Await(b.Ctx, func(v *catalog.View) bool { return len(v.Shadows) == 3 })
	b.Must(err)
	_, err = rollout.Operator{Bus: b.Bus, Catalog: b.Catalog}.Set(b.Ctx, rollout.Order{Skill: "half", Version: "1.0.0"}, rollout.Setting{Sample: new(50.0)})
	b.Must(err)
	b.Agent("")
	var sampled int64
	for i := range 60 {
		b.Ask("s"+fmt.Sprint(i), event.Request{ID: "a", Message: "greets hello"})
		if catalog.Lot("shadow", "half", b.App+".s"+fmt.Sprint(i), "a") < 0.5 {
			sampled++
		}
	}
	b.Say("last", "zebras")
	b.report("zebra", func(r *shadow.Report) bool { return r.Offered == 1 })
	b.report("half", func(r *shadow.Report) bool { return r.Offered == sampled })
	if n := b.Model.Calls.Load(); n != 61+sampled+1 {
		t.Errorf("the model had %d requests, with %d sampled", n, sampled)
	}
}

func TestRecordsAreMaskedByBothVersions(t *testing.T) {
	b := newBed(t)
	type object = map[string]any
	b.Deploy("",
		b.Skill("lookup", "sensitive: [text, pin]", returns(func(string) any { return object{"pin": "pin-one", "iban": "iban-one", "note": "for iban-one"} })),
		b.Skill("lookup", version2+"sensitive: [iban]\ndescription: New.", returns(func(text string) any {
			return object{"pin": "pin-two", "iban": "iban-two", "note": "pin-two of " + text}
		})))
	b.Say("s", testbed.Calling("card-4111", "lookup"))
	r := b.report("lookup", func(r *shadow.Report) bool { return r.Calls == 1 && r.Triggered == 1 })
	if got := string(wire.JSON(r.Differences[0].Calls[0].Differences)); got != `[{"path":"note","live":"for ***","shadow":"*** of ***"}]` {
		t.Errorf("the differences are %s", got)
	}
	for _, secret := range []string{"4111", "pin-", "iban-"} {
		if stored := b.stored(); strings.Contains(stored, secret) {
			t.Errorf("%s is in %s", secret, stored)
		}
	}
}

func TestErasingRemovesRecordsEvenOneInFlight(t *testing.T) {
	b := newBed(t)
	entered, open := make(chan struct{}), make(chan struct{})
	b.Deploy("", b.Skill("lookup", "", nil), b.Skill("lookup", version2+"concurrency: 1", returns(func(text string) any {
		if text == "late" {
			close(entered)
			<-open
		}
		return text
	})))
	b.Say("gone", testbed.Calling("early", "lookup"))
	b.Say("stays", testbed.Calling("kept", "lookup"))
	b.report("lookup", func(r *shadow.Report) bool { return r.Calls == 2 })
	b.Say("gone", testbed.Calling("late", "lookup"))
	<-entered
	b.Must(b.Session("gone").Erase(b.Ctx))
	b.report("lookup", func(r *shadow.Report) bool { return r.Calls == 1 })
	close(open)
	for i := range 3 { // these end after the late one
		b.Say("stays", testbed.Calling("after", "lookup"))
		b.report("lookup", func(r *shadow.Report) bool { return r.Calls >= int64(2+i) })
	}
	if stored := b.stored(); strings.Contains(stored, "gone") || !strings.Contains(stored, "kept") {
		t.Errorf("the records are %s", stored)
	}
}

func TestAFullStreamDropsItsOldest(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "", nil), b.Skill("lookup", version2, nil))
	info, err := shadow.Stream(b.Bus).Info(b.Ctx, "")
	b.Must(err)
	info.Config.MaxMsgs = 3
	_, err = b.Bus.JS.UpdateStream(b.Ctx, info.Config)
	b.Must(err)
	for _, text := range []string{"first", "second", "third", "fourth"} {
		b.Say("s", testbed.Calling(text, "lookup"))
		rollouttest.Until(b.Bed, func() (string, error) { return b.stored(), nil }, func(s string) bool { return strings.Contains(s, text) })
	}
	if strings.Contains(b.stored(), "first") {
		t.Error("the oldest record is still there")
	}
}

func TestReplay(t *testing.T) {
	b := newBed(t)
	b.Deploy("", b.Skill("lookup", "", nil), b.Skill("other", "", nil))
	for i := range 40 { // one long session, so that the replay starts from a checkpoint
		b.Say("long", testbed.Calling(fmt.Sprint("t", i), "other", "lookup"))
	}
	b.Ask("direct", event.Request{Skill: "lookup", Arguments: []byte(`{"text":"odd"}`), User: &event.User{ID: "u7"}})
	var given atomic.Value
	b.Skills(b.Skill("lookup", version2+"context_turns: 1", func(_ context.Context, c *skill.Call, in testbed.Text) (any, error) {
		if in.Text == "t39" {
			given.Store(c.Context.History[0].Message)
		}
		return "lookup:" + in.Text + c.Context.UserID, nil
	}).Skill)
	view, err := b.Catalog.Await(b.Ctx, func(v *catalog.View) bool { return len(v.Shadows) == 1 })
	b.Must(err)
	for _, c := range []struct{ limit, want int }{{3, 3}, {100, 41}} {
		sent, err := shadow.Replay(b.Ctx, b.Bus, view, "lookup", "2.0.0", c.limit)
		b.Must(err)
		if r := b.report("lookup", func(*shadow.Report) bool { return true }); sent != c.want || r.Calls != int64(sent) || r.Differed != 1 {
			t.Errorf("with a limit of %d, %d were sent and the report is %s", c.limit, sent, wire.JSON(r))
		}
	}
	if earlier, _ := given.Load().(string); !strings.Contains(earlier, "t38") {
		t.Errorf("the last call was given the turn %q", earlier)
	}
	if _, err := shadow.Replay(b.Ctx, b.Bus, view, "lookup", "1.0.0", 1); err == nil {
		t.Error("a live version took a replay")
	}
}
