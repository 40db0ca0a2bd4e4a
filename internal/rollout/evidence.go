package rollout

import (
	"math"
	"sort"
)

// arm is one version's calls.
type arm struct{ calls, failed int64 }

func (a arm) plus(b arm) arm { return arm{a.calls + b.calls, a.failed + b.failed} }

// table sets a canary beside the stable version over the same stretch of time.
type table struct{ canary, stable arm }

func (t table) plus(u table) table { return table{t.canary.plus(u.canary), t.stable.plus(u.stable)} }

// suspicions are the factors by which a bad canary may multiply the odds of a failure.
var suspicions = []float64{2, 6, 20, 100}

// evidence says how many times better "the canary fails more" explains the tables, oldest first,
// than "both fail alike".
//
// It takes each table's number of failures as given and asks only how they fell between the two
// versions. So it needs no base rate, and an outage that hits both proves nothing. The result is a
// likelihood ratio: by Ville's inequality, a healthy canary's ever reaches 100 about once in 100 trials
// at most, however often it is looked at.
func evidence(tables []table) float64 {
	var sum float64
	tables = informative(tables)
	for _, odds := range suspicions {
		// A fifth of the stake is on a canary that went bad later, whose good start would otherwise cover for it.
		wealth := 0.8
		for i, t := range tables {
			wealth = (wealth + 0.2/float64((i+1)*(i+2))) * math.Exp(min(t.logRatio(odds), 100))
			wealth = min(wealth, 1e100)
		}
		sum += wealth + 0.2/float64(len(tables)+1)
	}
	return sum / float64(len(suspicions))
}

// minArm is how many calls of each version close a table. With fewer, little could be told from it.
const minArm = 20

// informative joins neighbouring tables until each has enough calls, so that light traffic is judged too.
func informative(tables []table) (joined []table) {
	for _, t := range tables {
		if last := len(joined) - 1; last >= 0 && min(joined[last].canary.calls, joined[last].stable.calls) < minArm {
			joined[last] = joined[last].plus(t)
		} else {
			joined = append(joined, t)
		}
	}
	return joined
}

// logRatio compares Fisher's noncentral hypergeometric distribution with the central one, at the canary's failures.
func (t table) logRatio(odds float64) float64 {
	if t.canary.failed+t.stable.failed == 0 {
		return 0
	}
	return float64(t.canary.failed)*math.Log(odds) - t.logMass(odds) + t.logMass(1)
}

// logMass is the logarithm of the sum, over each number k of the failures that the canary could
// have had, of the ways for that to happen times odds^k.
func (t table) logMass(odds float64) float64 {
	failed := t.canary.failed + t.stable.failed
	least, most := max(0, failed-t.stable.calls), min(failed, t.canary.calls)
	// rise is the term at k+1 over the term at k. It falls as k grows, so the terms have one peak.
	rise := func(k int64) float64 {
		return odds * float64(t.canary.calls-k) * float64(failed-k) / (float64(k+1) * float64(t.stable.calls-failed+k+1))
	}
	peak := least + int64(sort.Search(int(most-least), func(i int) bool { return rise(least+int64(i)) <= 1 }))
	const negligible = 1e-9
	sum := 1.0
	for k, term := peak, 1.0; k < most && term > negligible; k++ {
		term *= rise(k)
		sum += term
	}
	for k, term := peak, 1.0; k > least && term > negligible; k-- {
		term /= rise(k - 1)
		sum += term
	}
	return math.Log(sum) + float64(peak)*math.Log(odds) + logChoose(t.canary.calls, peak) + logChoose(t.stable.calls, failed-peak)
}

func logChoose(n, k int64) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int64) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
