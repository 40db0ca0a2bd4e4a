package rollout

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// traffic is a simulated skill with a canary.
type traffic struct {
	// share is the canary's, from 0 to 1.
	share float64
	// canary and stable give a version's failure rate once the canary has had n calls.
	canary, stable func(n int) float64
	// perBucket is how many of the canary's calls fall in one time bucket.
	perBucket int
}

func steady(rate float64) func(int) float64 { return func(int) float64 { return rate } }

func from(start int, before, after float64) func(int) float64 {
	return func(n int) float64 {
		if n < start {
			return before
		}
		return after
	}
}

// rolledBackWithin returns the share of runs in which the canary is rolled back within so many of
// its calls. It is judged after every failure of its own, the only moments at which much can count against it.
func (tr traffic) rolledBackWithin(calls, runs int) float64 {
	random, rolledBack := rand.New(rand.NewPCG(1, 2)), 0
	call := func(a *arm, rate float64) bool {
		failed := random.Float64() < rate
		if a.calls++; failed {
			a.failed++
		}
		return failed
	}
	for range runs {
		var tables []table
		for n := range calls {
			if n%tr.perBucket == 0 {
				tables = append(tables, table{})
			}
			now := &tables[len(tables)-1]
			for random.Float64() >= tr.share {
				call(&now.stable, tr.stable(n))
			}
			// Later on one call changes little, and to look less often keeps the test quick.
			if call(&now.canary, tr.canary(n)) && now.canary.failed%int64(1+n/500) == 0 && faults.condemns(tables) {
				rolledBack++
				break
			}
		}
	}
	return float64(rolledBack) / float64(runs)
}

func TestABadCanaryIsRolledBackWithin100Calls(t *testing.T) {
	t.Parallel()
	// The stable version has no history here: at a share of a half, it has had only about 100 calls by the end.
	for share, least := range map[float64]float64{0.01: 0.99, 0.1: 0.99, 0.3: 0.97, 0.5: 0.93} {
		for _, perBucket := range []int{1, 10_000} {
			got := traffic{share, steady(0.2), steady(0.01), perBucket}.rolledBackWithin(100, 1000)
			t.Logf("share %v, %d a bucket: %.1f%%", share, perBucket, 100*got)
			if got < least {
				t.Errorf("at a share of %v, %v of bad canaries were rolled back; want %v", share, got, least)
			}
		}
	}
}

func TestHealthyCanariesAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ share, rate float64 }{{0.1, 0.001}, {0.1, 0.01}, {0.5, 0.01}, {0.3, 0.05}, {0.5, 0.2}} {
		got := traffic{c.share, steady(c.rate), steady(c.rate), 2000}.rolledBackWithin(10_000, 500)
		t.Logf("share %v, rate %v: %.1f%%", c.share, c.rate, 100*got)
		if got >= 0.01 {
			t.Errorf("at a share of %v and a rate of %v, %v of healthy canaries were rolled back", c.share, c.rate, got)
		}
	}
}

func TestAnOutageThatHitsBothProvesNothing(t *testing.T) {
	t.Parallel()
	for _, rate := range []float64{0.3, 1} {
		outage := from(300, 0.01, rate)
		if got := (traffic{0.1, outage, outage, 200}).rolledBackWithin(500, 300); got >= 0.01 {
			t.Errorf("with both failing at %v, %v were rolled back", rate, got)
		}
	}
}

func TestAGoodStartDoesNotCoverForALaterFault(t *testing.T) {
	t.Parallel()
	got := traffic{0.1, from(5000, 0.01, 0.2), steady(0.01), 500}.rolledBackWithin(5200, 100)
	if got < 0.95 {
		t.Errorf("%v were rolled back within 200 calls of the fault", got)
	}
}

func TestEvidenceIsExact(t *testing.T) {
	// One failure in two calls falls on the canary with chance 1/2, or at odds o with o/(o+1).
	for _, odds := range suspicions {
		if got, want := math.Exp(table{arm{1, 1}, arm{1, 0}}.logRatio(odds)), 2*odds/(odds+1); math.Abs(got-want) > 1e-9 {
			t.Errorf("at odds %v the ratio is %v, want %v", odds, got, want)
		}
	}
	if got := evidence([]table{{arm{1e8, 1e7}, arm{1e9, 1e6}}, {arm{1e8, 0}, arm{1e9, 1e8}}}); math.IsNaN(got) || math.IsInf(got, 0) {
		t.Errorf("huge tables give %v", got)
	}
}

func TestVerdicts(t *testing.T) {
	const split = " 2=1 1"
	row := func(revision int, split string, canary, stable arm, code skill.Code) *stats.Row {
		counts := func(a arm) *stats.Counts {
			return &stats.Counts{Calls: a.calls, Errors: map[skill.Code]int64{code: a.failed}}
		}
		return &stats.Row{Slot: stats.Slot{Start: wire.Instant(1), Revision: revision, Split: split},
			Versions: map[string]*stats.Counts{"2": counts(canary), "1": counts(stable)}}
	}
	rows := func(rows ...*stats.Row) []*stats.Row { return rows }
	now := time.Now()
	auto := func(age time.Duration) catalog.Override {
		return catalog.Override{Trial: 1, Auto: &catalog.Auto{StepTime: 60, StepCalls: 50, Since: now.Add(-age), Revision: 2}}
	}
	for name, c := range map[string]struct {
		catalog.Override
		rows []*stats.Row
		want verdict
	}{
		"two unlucky calls":         {rows: rows(row(0, split, arm{2, 2}, arm{100_000, 0}, skill.Timeout))},
		"a run of faults":           {rows: rows(row(0, split, arm{5, 5}, arm{500, 1}, skill.Timeout)), want: rollBack},
		"a few bad requests":        {rows: rows(row(0, split, arm{50, 3}, arm{5000, 0}, skill.NotFound))},
		"a wrong URL":               {rows: rows(row(0, split, arm{30, 30}, arm{3000, 30}, skill.NotFound)), want: rollBack},
		"cancelled calls":           {rows: rows(row(0, split, arm{50, 50}, arm{5000, 0}, skill.Cancelled))},
		"faults of an older trial":  {Override: catalog.Override{Trial: 2}, rows: rows(row(1, split, arm{50, 50}, arm{500, 0}, skill.Timeout))},
		"an outage since it began":  {rows: rows(row(0, " 1", arm{}, arm{9000, 0}, ""), row(0, split, arm{20, 20}, arm{200, 200}, skill.Timeout))},
		"a healthy step":            {auto(time.Hour), rows(row(2, split, arm{50, 0}, arm{5000, 20}, skill.Timeout)), stepUp},
		"a step that is too young":  {auto(time.Second), rows(row(2, split, arm{50, 0}, arm{5000, 0}, "")), wait},
		"calls of the step before":  {auto(time.Hour), rows(row(1, split, arm{50, 0}, arm{5000, 0}, "")), wait},
		"a step in an outage":       {auto(time.Hour), rows(row(2, split, arm{90, 90}, arm{900, 900}, skill.Timeout)), wait},
		"a doubtful step":           {auto(time.Hour), rows(row(2, split, arm{60, 4}, arm{6000, 60}, skill.Timeout)), wait},
		"a healthy first version":   {auto(time.Hour), rows(row(2, split, arm{60, 1}, arm{}, skill.Timeout)), stepUp},
		"a first version that ails": {auto(time.Hour), rows(row(2, split, arm{100, 20}, arm{}, skill.Timeout)), wait},
	} {
		if got, why := (trial{"2", "1", c.Override, c.rows}).judge(now); got != c.want {
			t.Errorf("%s: the verdict is %d (%s), want %d", name, got, why, c.want)
		}
	}
}
