// Package stats counts what each skill version does. Agent workers count in memory as they write
// the journal, and store sums every two seconds; reports and the canary controller add those up.
package stats

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/skillbus/skillbus/skill"
)

// Counts are sums over some period.
type Counts struct {
	Calls  int64 `json:"calls"`
	Errors Codes `json:"errors,omitempty"`
	// Repeats counts the errors that are no evidence against a canary: those in a turn which had failed on
	// the version before, and those that the stable version then had as well. The error may be in another row.
	Repeats Codes `json:"repeats,omitempty"`
	// Fallbacks counts the failed calls that something else answered: the stable version,
	// a fallback skill or message, or a handoff.
	Fallbacks int64     `json:"fallbacks"`
	Latencies Histogram `json:"latencies,omitempty"`
	// Turns counts those that called the version, and Tokens is all that they spent.
	Turns  int64 `json:"turns"`
	Tokens int64 `json:"tokens"`
	// Ratings counts the feedback on those turns, and Points adds up its scores.
	Ratings int64   `json:"ratings"`
	Points  float64 `json:"points,omitempty"`
	// Skipped counts shadow work that was dropped to spare live traffic.
	Skipped int64 `json:"skipped,omitempty"`
}

// Add adds d to c.
func (c *Counts) Add(d *Counts) {
	c.Calls += d.Calls
	c.Fallbacks += d.Fallbacks
	c.Turns += d.Turns
	c.Tokens += d.Tokens
	c.Ratings += d.Ratings
	c.Points += d.Points
	c.Skipped += d.Skipped
	for code, n := range d.Errors {
		c.Errors.add(code, n)
	}
	for code, n := range d.Repeats {
		c.Repeats.add(code, n)
	}
	for bin, n := range d.Latencies {
		c.Latencies.add(bin, n)
	}
}

// Codes counts errors.
type Codes map[skill.Code]int64

// Skills make up codes of their own, so there is a limit to how many are told apart.
const (
	maxCodes             = 32
	otherCode skill.Code = "other"
)

func (c *Codes) add(code skill.Code, n int64) {
	if *c == nil {
		*c = Codes{}
	}
	if (*c)[code] == 0 && !code.Fault() && (len(*c) >= maxCodes || len(code) > 64) {
		code = otherCode
	}
	(*c)[code] += n
}

// Sum counts the errors whose code matches.
func (c Codes) Sum(matches func(skill.Code) bool) (failed int64) {
	for code, n := range c {
		if matches(code) {
			failed += n
		}
	}
	return failed
}

// Histogram counts durations in bins whose width is 9% of their value.
type Histogram map[int]int64

const binsPerDoubling = 8

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	h.add(int(math.Round(binsPerDoubling*math.Log2(float64(max(d.Microseconds(), 1))))), 1)
}

func (h *Histogram) add(bin int, n int64) {
	if *h == nil {
		*h = Histogram{}
	}
	(*h)[bin] += n
}

// Latency holds percentiles, in milliseconds.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P95 float64 `json:"p95_ms"`
	P99 float64 `json:"p99_ms"`
}

// Percentiles are within 5% of the true ones, and zero for an empty histogram.
func (h Histogram) Percentiles() Latency {
	var total int64
	for _, n := range h {
		total += n
	}
	bins := slices.Sorted(maps.Keys(h))
	at := func(share float64) float64 {
		left := share * float64(total)
		for _, bin := range bins {
			if left -= float64(h[bin]); left <= 0 {
				return math.Round(math.Exp2(float64(bin)/binsPerDoubling)) / 1000
			}
		}
		return 0
	}
	return Latency{at(0.5), at(0.95), at(0.99)}
}

// Ratio is part/whole, or 0 with no whole.
func Ratio[N int | int64 | float64](part N, whole int64) float64 {
	return float64(part) / float64(max(whole, 1))
}
