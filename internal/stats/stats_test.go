package stats_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/rollout/rollouttest"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func report(b *testbed.Bed, name string, holds func(stats.Version) bool) stats.Version {
	b.T.Helper()
	return rollouttest.Until(b, func() ([]stats.Version, error) {
		return stats.Report(b.Ctx, b.Bus, b.Catalog.View(), stats.Query{Skill: name, Series: true})
	}, func(all []stats.Version) bool { return holds(all[0]) })[0]
}

func TestWorkersCountsAddUp(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("", b.Skill("spare", "", nil), b.Skill("lookup", "fallback_skill: spare\nretry_policy: {max_attempts: 1}",
		func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
			if in.Text != "" {
				return nil, skill.Errorf(skill.Code(in.Text), "no")
			}
			return "yes", nil
		}))
	b.Agent("")
	for i, code := range []string{"", "", "not_found", "service_unavailable"} {
		b.Ask(fmt.Sprint(i), event.Request{ID: "a", Message: testbed.Calling(code, "lookup", "lookup")})
		b.Ask(fmt.Sprint(i), event.Request{ID: "b", Message: "hello"})
		b.Must(b.Session(fmt.Sprint(i)).Feedback(b.Ctx, "a", float64(i), ""))
		b.Must(b.Session(fmt.Sprint(i)).Feedback(b.Ctx, "b", 100, ""))
	}
	got := report(b, "lookup", func(v stats.Version) bool { return v.Ratings == 4 })
	if got.Calls != 8 || string(wire.JSON(got.Errors)) != `{"not_found":2,"service_unavailable":2}` || got.FallbackRate != 0.25 ||
		got.TokensPerTurn != float64(3*modeltest.Usage.TotalTokens) || *got.Score != 1.5 || got.Latency.P50 <= 0 || len(got.Series) == 0 {
		t.Errorf("the report is %s", wire.JSON(got))
	}
	rows, err := stats.Follow(b.Bus, "lookup").Rows(b.Ctx)
	b.Must(err)
	var sum stats.Counts
	for _, row := range rows {
		sum.Add(row.Of("1.0.0"))
	}
	if got := string(wire.JSON(sum.Repeats)); got != `{"not_found":1,"service_unavailable":1}` {
		t.Errorf("the repeats are %s", got)
	}
}

func TestADependentIsUnverifiedUntilItPassesAgain(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("", b.Skill("base", "", nil), b.Skill("needy", "dependencies: [base]", nil), b.Skill("flow", "run: {steps: [{id: a, skill: base, arguments: {text: x}}]}", nil))
	report(b, "needy", func(v stats.Version) bool { return v.Unverified == nil })
	next := b.Skill("base", "version: 1.1.0", nil)
	b.Skills(next.Skill)
	for next.Runs.Load() == 0 {
		b.Ask("s", event.Request{Skill: "base", Arguments: []byte(`{"text":""}`)})
	}
	for _, name := range []string{"needy", "flow"} {
		report(b, name, func(v stats.Version) bool { return slices.Equal(v.Unverified, []string{"base@1.1.0"}) })
	}
	for _, name := range []string{"needy", "flow"} {
		b.Ask("s", event.Request{Skill: name, Arguments: []byte(`{"text":""}`)})
	}
	for _, name := range []string{"needy", "flow"} {
		report(b, name, func(v stats.Version) bool { return v.Unverified == nil && v.Calls == 1 })
	}
}

func TestPercentiles(t *testing.T) {
	var h stats.Histogram
	for i := range 1000 {
		h.Observe(time.Duration(i+1) * time.Millisecond)
	}
	l := h.Percentiles()
	for want, got := range map[float64]float64{500: l.P50, 950: l.P95, 990: l.P99} {
		if math.Abs(got/want-1) > 0.05 {
			t.Errorf("got %v ms for %v", got, want)
		}
	}
}

func TestMadeUpCodesAreBounded(t *testing.T) {
	var sum stats.Counts
	for i := range 1000 {
		sum.Add(&stats.Counts{Errors: stats.Codes{skill.Code(fmt.Sprint(i)): 1}})
	}
	if sum.Add(&stats.Counts{Errors: stats.Codes{skill.Timeout: 1}}); len(sum.Errors) != 34 || sum.Errors["other"] != 968 || sum.Errors[skill.Timeout] != 1 {
		t.Errorf("the codes are %v", sum.Errors)
	}
}

// BenchmarkATurn counts a turn with one call.
func BenchmarkATurn(b *testing.B) {
	bed := testbed.New(b)
	bed.Skills(bed.Skill("lookup", "", nil).Skill)
	_, err := bed.Catalog.Await(bed.Ctx, func(v *catalog.View) bool { return v.Skill("lookup") != nil })
	bed.Must(err)
	r, id, ok := stats.NewRecorder(bed.Bus, bed.Catalog), wire.Session{}, &wire.Outcome{Result: skill.OK(nil)}
	state := &session.State{Turn: &session.Turn{Request: session.Request{Skill: "lookup"}},
		Calls: []*session.Call{{Opened: session.Opened{ID: "c", Skill: "lookup"}, Phase: session.Sent, Version: "1.0.0", Dispatch: 1}}}
	records := []*session.Record{{}, {}, {Facts: []session.Fact{{Changed: &session.Change{Call: "c", Phase: session.Done, Outcome: ok}}}},
		{Event: event.Event{Type: event.Reply}}}
	for b.Loop() {
		r.Reported(&wire.Report{Call: "c", Dispatch: 1, Outcome: ok})
		for _, record := range records {
			r.Appended(id, state, record)
		}
	}
}
