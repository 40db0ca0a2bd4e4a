package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/skill"
)

// test is one way to count failures, with the evidence that rolls a canary back.
type test struct {
	counts    func(skill.Code) bool
	threshold float64
}

var (
	faults = test{skill.Code.Fault, 125}
	// Other errors are mostly the caller's doing, so they take far more proof. A wrong URL shows only in them.
	allErrors = test{func(c skill.Code) bool { return c != skill.Cancelled && c != skill.QuotaExceeded }, 1e6}
)

const (
	// minFailures keeps a small canary beside a flawless stable version from falling to one unlucky user.
	minFailures = 3
	// doubt is the share of a test's threshold past which an automatic rollout waits.
	doubt = 0.03
	// loneLimit is the share of faults past which it waits when there is nothing to compare with.
	loneLimit = 0.05
)

// trial is what is known of one canary since it was last rolled out.
type trial struct {
	canary, stable string
	catalog.Override
	rows []*stats.Row
}

// tables has one for each slot from a revision on in which the canary had a share, oldest first.
func (t trial) tables(test test, from int) (tables []table) {
	slots := map[stats.Slot]table{}
	for _, row := range t.rows {
		if row.Revision >= from && catalog.InSplit(row.Split, t.canary) {
			slots[row.Slot] = slots[row.Slot].plus(table{test.arm(row.Versions[t.canary]), test.arm(row.Versions[t.stable])})
		}
	}
	for _, slot := range slices.SortedFunc(maps.Keys(slots), func(a, b stats.Slot) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Split, b.Split))
	}) {
		tables = append(tables, table{slots[slot].canary.floor(), slots[slot].stable.floor()})
	}
	return tables
}

func (test test) arm(c *stats.Counts) arm {
	if c == nil {
		return arm{}
	}
	repeats := c.Repeats.Sum(test.counts)
	return arm{c.Calls - repeats, c.Errors.Sum(test.counts) - repeats}
}

// floor allows for repeats whose errors are in an earlier slot.
func (a arm) floor() arm { return arm{a.calls - min(a.failed, 0), max(a.failed, 0)} }

func (test test) condemns(tables []table) bool {
	return total(tables).canary.failed >= minFailures && evidence(tables) >= test.threshold
}

func total(tables []table) (sum table) {
	for _, t := range tables {
		sum = sum.plus(t)
	}
	return sum
}

// verdict is what to do with a canary.
type verdict int

const (
	wait verdict = iota
	rollBack
	stepUp
)

// judge returns a verdict and the reason for it.
func (t trial) judge(now time.Time) (verdict, string) {
	doubtful := false
	for _, test := range []test{faults, allErrors} {
		tables := t.tables(test, t.Trial)
		if test.condemns(tables) {
			return rollBack, t.describe(total(tables))
		}
		doubtful = doubtful || t.Auto != nil && evidence(tables) > doubt*test.threshold
	}
	if t.Auto == nil || doubtful || now.Sub(t.Auto.Since) < t.Auto.StepTime.Duration() {
		return wait, ""
	}
	from := max(t.Auto.Revision, t.Trial)
	step, answered := total(t.tables(faults, from)), total(t.tables(allErrors, from)).canary
	if answered.calls-answered.failed < t.Auto.StepCalls ||
		step.stable.calls == 0 && stats.Ratio(step.canary.failed, step.canary.calls) > loneLimit {
		return wait, ""
	}
	return stepUp, t.describe(step)
}

func (t trial) describe(sum table) string {
	text := fmt.Sprintf("%d of its %d calls failed", sum.canary.failed, sum.canary.calls)
	if t.stable != "" {
		text += fmt.Sprintf(", against %d of %d on %s", sum.stable.failed, sum.stable.calls, t.stable)
	}
	return text
}
