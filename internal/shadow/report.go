package shadow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Query chooses what to report.
type Query struct {
	Skill string
	// Version is by default the highest in shadow, or with none the highest of all.
	Version string
	// Since leaves out older records.
	Since time.Time
	// Samples is how many of the latest to keep of each kind.
	Samples int
}

// Report sums up one version's shadow records. Rates run from 0 to 1.
type Report struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Stage   skill.Stage `json:"stage"`
	// Sample is the percentage of turns or calls that are shadowed.
	Sample float64 `json:"sample"`

	// Calls counts the copies of live calls or, for a skill with no live version, the calls that the model would have made.
	Calls      int64                `json:"calls"`
	Executed   int64                `json:"executed"`
	Errors     int64                `json:"errors"`
	ErrorCodes map[skill.Code]int64 `json:"error_codes"`
	ErrorRate  float64              `json:"error_rate"`
	Latency    stats.Latency        `json:"latency"`

	// Agreed and Differed count the executed copies, and Fields in how many each path differed.
	Agreed        int64            `json:"agreed"`
	Differed      int64            `json:"differed"`
	Agreement     float64          `json:"agreement"`
	Fields        map[string]int64 `json:"fields"`
	LiveErrors    int64            `json:"live_errors"`
	LiveErrorRate float64          `json:"live_error_rate"`
	LiveLatency   stats.Latency    `json:"live_latency"`

	// Offered counts the turns with a side request, and Triggered those in which the model chose the shadow.
	Offered     int64   `json:"offered"`
	Triggered   int64   `json:"triggered"`
	TriggerRate float64 `json:"trigger_rate"`
	// Missed counts the turns in which the model chose the live version but not the shadow.
	Missed    int64            `json:"missed"`
	Displaced map[string]int64 `json:"displaced"`
	// Tokens is what the side requests cost, and ModelErrors counts those that failed.
	Tokens      int64 `json:"tokens"`
	ModelErrors int64 `json:"model_errors"`
	// Skipped counts the work dropped to spare live traffic, for as long as statistics are kept.
	Skipped int64 `json:"skipped"`

	// These hold the latest records of each kind, oldest first.
	Triggers    []Record `json:"triggers"`
	Misses      []Record `json:"misses"`
	Differences []Record `json:"differences"`
	Failures    []Record `json:"failures"`
}

// Summarize reads the records that a query asks for.
func Summarize(ctx context.Context, b *bus.Bus, view *catalog.View, q Query) (*Report, error) {
	v, err := q.version(view)
	if err != nil {
		return nil, err
	}
	t := &tally{samples: max(q.Samples, 0), turns: map[turnKey]turnSeen{}, Report: Report{
		Name: v.Name, Version: v.Version, Stage: v.Stage, Sample: 100 * v.Sample,
		ErrorCodes: map[skill.Code]int64{}, Fields: map[string]int64{}, Displaced: map[string]int64{},
		Triggers: []Record{}, Misses: []Record{}, Differences: []Record{}, Failures: []Record{}}}
	var all []Record
	latest := map[string]int{} // a call that is replayed counts once, as it last went
	for m, err := range Stream(b).Scan(ctx, bus.Range{Subject: topic.Subject("*", "*", v.Name, bus.VersionToken(v.Version))}) {
		if err != nil {
			return nil, fmt.Errorf("read the shadow records: %w", err)
		}
		var r Record
		if m.Time.Before(q.Since) || wire.Unmarshal(m.Data, &r) != nil {
			continue
		}
		if r.Side == nil && len(r.Calls) > 0 {
			latest[r.Calls[0].ID] = len(all)
		}
		all = append(all, r)
	}
	for i, r := range all {
		if r.Side != nil {
			t.addSide(r)
		} else if len(r.Calls) > 0 && latest[r.Calls[0].ID] == i {
			t.addCalls(r)
		}
	}
	figures, err := stats.Report(ctx, b, view, stats.Query{Skill: v.Name, Since: q.Since})
	if err != nil {
		return nil, err
	}
	t.Skipped = figures[slices.Index(view.Skill(v.Name).Versions, v)].Skipped
	return t.finish(), nil
}

func (q Query) version(view *catalog.View) (*catalog.Version, error) {
	s, err := view.Find(q.Skill)
	if err != nil {
		return nil, err
	}
	if q.Version != "" {
		return s.Find(q.Version)
	}
	return s.Versions[max(slices.IndexFunc(s.Versions, func(v *catalog.Version) bool { return v.Stage == skill.StageShadow }), 0)], nil
}

// tally is a report being added up.
type tally struct {
	Report
	samples          int
	turns            map[turnKey]turnSeen
	copies           int64
	took, tookByLive stats.Histogram
}

type turnKey struct {
	session wire.Session
	request string
}

type turnSeen struct{ offered, triggered, missed bool }

// addSide counts only a turn's first trigger: the live turn goes on without the shadow's result,
// so the model may well choose it again in each later round.
func (t *tally) addSide(r Record) {
	t.Tokens += int64(r.Side.Tokens)
	if r.Side.Failure != "" {
		t.ModelErrors++
		t.keep(&t.Failures, r)
		return
	}
	key := turnKey{r.Session, r.Request}
	seen := t.turns[key]
	if !seen.offered && !r.Side.Unoffered {
		seen.offered = true
		t.Offered++
	}
	switch {
	case r.Side.Missed && !seen.missed:
		seen.missed = true
		t.Missed++
		t.keep(&t.Misses, r)
	case len(r.Calls) > 0 && !seen.triggered:
		seen.triggered = true
		t.Triggered++
		t.keep(&t.Triggers, r)
		for _, name := range r.Side.Displaced {
			t.Displaced[name]++
		}
		if !r.Side.Rival {
			t.addCalls(r)
		}
	}
	t.turns[key] = seen
}

func (t *tally) addCalls(r Record) {
	before := t.Errors
	for _, c := range r.Calls {
		t.Calls++
		if c.Executed {
			t.Executed++
			t.took.Observe(c.Shadow.Took)
		}
		if c.Shadow.Code != "" {
			t.Errors++
			t.ErrorCodes[c.Shadow.Code]++
		}
		if c.Live != nil {
			t.addCopy(r, c)
		}
	}
	if t.Errors > before {
		t.keep(&t.Failures, r)
	}
}

func (t *tally) addCopy(r Record, c Call) {
	t.copies++
	t.tookByLive.Observe(c.Live.Took)
	if c.Live.Code != "" {
		t.LiveErrors++
	}
	switch {
	case len(c.Differences) > 0:
		t.Differed++
		t.keep(&t.Differences, r)
		for _, d := range c.Differences {
			t.Fields[d.Path]++
		}
	case c.Executed:
		t.Agreed++
	}
}

func (t *tally) keep(samples *[]Record, r Record) {
	*samples = append(*samples, r)
	*samples = (*samples)[max(len(*samples)-t.samples, 0):]
}

func (t *tally) finish() *Report {
	t.TriggerRate, t.Agreement = stats.Ratio(t.Triggered, t.Offered), stats.Ratio(t.Agreed, t.Agreed+t.Differed)
	t.ErrorRate, t.LiveErrorRate = stats.Ratio(t.Errors, t.Calls), stats.Ratio(t.LiveErrors, t.copies)
	t.Latency, t.LiveLatency = t.took.Percentiles(), t.tookByLive.Percentiles()
	return &t.Report
}
