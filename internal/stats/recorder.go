package stats

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	flushEvery = 2 * time.Second
	// hasteEvery is how soon a canary's failure is stored.
	hasteEvery = 200 * time.Millisecond
	// memory outlasts the wait of a report for its record, and most rounds of a turn.
	memory = time.Minute
)

// Recorder is one agent worker's counting. Only Run does any I/O.
type Recorder struct {
	bus     *bus.Bus
	catalog *catalog.Catalog
	stream  *bus.Stream
	ratings chan rating

	mu       sync.Mutex
	rows     map[rowKey]*tally
	arrivals map[string]arrival
	failed   map[failedTurn]wire.Instant
	passes   map[catalog.Pass]bool
	urgent   bool
}

type rowKey struct {
	skill string
	Slot
}

// tally is a row that is still growing.
type tally struct {
	Row
	subject string
	dirty   bool
}

// arrival is what the journal does not keep of a report: when it came, since a round's reports
// share one record, and the outcome of a canary's call that is then run again.
type arrival struct {
	dispatch int
	at       wire.Instant
	outcome  *wire.Outcome
}

type failedTurn struct {
	session                 wire.Session
	request, skill, version string
}

// NewRecorder returns a recorder that stores nothing until it is run.
func NewRecorder(b *bus.Bus, c *catalog.Catalog) *Recorder {
	return &Recorder{bus: b, catalog: c, stream: Stream(b), ratings: make(chan rating, 4096),
		rows: map[rowKey]*tally{}, arrivals: map[string]arrival{}, failed: map[failedTurn]wire.Instant{}, passes: map[catalog.Pass]bool{}}
}

// Reported notes a report on its way to its session.
func (r *Recorder) Reported(report *wire.Report) {
	if report.Outcome != nil && report.Outcome.Status != skill.StatusPending {
		a := arrival{dispatch: report.Dispatch, at: wire.Now()}
		if code := report.Outcome.Code; code.Fault() {
			a.outcome = &wire.Outcome{Result: skill.Result{Status: skill.StatusError, Code: code}}
		}
		r.mu.Lock()
		r.arrivals[report.Call] = a
		r.mu.Unlock()
	}
}

// Appended counts a record that this worker has stored, and returns the endings in it.
func (r *Recorder) Appended(id wire.Session, before *session.State, record *session.Record) []Ending {
	endings := Endings(before, record)
	view := r.catalog.View()
	if len(endings) > 0 {
		r.mu.Lock()
		for i := range endings {
			r.countCall(view, id, before, &endings[i], record.At)
		}
		r.mu.Unlock()
	}
	if t := before.Turn; record.Type == event.Reply && t != nil && t.ID == record.Request {
		r.countTurn(view, id, t, record)
	}
	for i := range record.Facts {
		if f := record.Facts[i].Feedback; f != nil {
			select {
			case r.ratings <- rating{id, *f}:
			default: // the journal still has it
			}
		}
	}
	return endings
}

func (r *Recorder) countCall(view *catalog.View, id wire.Session, before *session.State, e *Ending, at wire.Instant) {
	c := e.Call
	if a, ok := r.arrivals[c.ID]; ok && a.dispatch == c.Dispatch && c.Phase == session.Sent {
		if e.Took = between(c.Since, a.at); e.Outcome == nil {
			e.Outcome = a.outcome
		}
	}
	delete(r.arrivals, c.ID)
	s := view.Skill(c.Skill)
	if s == nil || e.Outcome == nil {
		return
	}
	counts := r.counts(s, c.Version, at)
	counts.Calls++
	counts.Latencies.Observe(e.Took)
	if e.Outcome.Status == skill.StatusOK {
		for _, child := range before.Calls {
			if child.Parent == c.ID && child.Dispatch > 0 && child.Skill != wire.ModelPrompt &&
				(child.Outcome == nil || child.Outcome.Status == skill.StatusOK) {
				r.passes[catalog.Pass{Skill: c.Skill, Version: c.Version, Dependency: child.Skill, With: child.Version}] = true
			}
		}
		return
	}
	code, v := e.Outcome.Code, view.Version(c.Skill, c.Version)
	counts.Errors.add(code, 1)
	turn := failedTurn{id, before.OriginOf(c).ID, c.Skill, c.Version}
	if r.failed[turn] != 0 {
		counts.Repeats.add(code, 1)
	} else if own := s.Route(id); code.Fault() && c.Dispatch > 1 && v == s.Stable && own != nil && own.Canary {
		r.counts(s, own.Version, at).Repeats.add(code, 1) // the stable version fails the canary's call too
	}
	r.failed[turn] = at
	if e.Replaced || v != nil && v.FallbackMessage+v.Handoff != "" && (code == skill.ServiceUnavailable || code == skill.Timeout) {
		counts.Fallbacks++
	}
	r.urgent = r.urgent || v != nil && v.Canary
}

// countTurn gives a turn's tokens to each skill that it called, at the version that the session is on.
func (r *Recorder) countTurn(view *catalog.View, id wire.Session, t *session.Turn, reply *session.Record) {
	names := append(make([]string, 0, 8), t.Skill)
	for i := range t.Messages {
		for _, call := range t.Messages[i].Calls {
			if !slices.Contains(names, call.Name) {
				names = append(names, call.Name)
			}
		}
	}
	for _, name := range names {
		s := view.Skill(name)
		if v := s.Route(id); v != nil {
			r.mu.Lock()
			counts := r.counts(s, v.Version, reply.At)
			counts.Turns++
			counts.Tokens += int64(reply.Usage.TotalTokens)
			r.mu.Unlock()
		}
	}
}

// Add counts what is not in a record.
func (r *Recorder) Add(name, version string, d Counts) {
	if s := r.catalog.View().Skill(name); s != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.counts(s, version, wire.Now()).Add(&d)
	}
}

// counts returns those to add to. The caller holds mu.
func (r *Recorder) counts(s *catalog.Skill, version string, at wire.Instant) *Counts {
	key := rowKey{s.Name, Slot{at - at%wire.Instant(Period/time.Microsecond), s.Rollout.Revision, s.Split}}
	t := r.rows[key]
	if t == nil {
		t = &tally{Row: Row{Skill: s.Name, Slot: key.Slot}, subject: topic.Subject(s.Name, nuid.Next())}
		r.rows[key] = t
	}
	t.dirty = true
	return t.Of(version)
}

// Run stores the counts until ctx ends, and then once more.
func (r *Recorder) Run(ctx context.Context) {
	var rater sync.WaitGroup
	rater.Go(func() { r.rate(ctx) })
	tick := time.NewTicker(hasteEvery)
	defer tick.Stop()
	for flushed, failing := time.Now(), false; ctx.Err() == nil; {
		select {
		case <-ctx.Done():
			rater.Wait()
		case <-tick.C:
		}
		r.mu.Lock()
		due := r.urgent || ctx.Err() != nil || time.Since(flushed) >= flushEvery
		r.mu.Unlock()
		if !due {
			continue
		}
		attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		err := r.flush(attempt)
		cancel()
		if err != nil && !failing {
			r.bus.Log.Warn("cannot store the skills' statistics; trying again", "error", err)
		}
		flushed, failing = time.Now(), err != nil
	}
	rater.Wait()
}

func (r *Recorder) flush(ctx context.Context) (err error) {
	changed, passes := r.collect()
	writes := make(map[*tally]*bus.Write, len(changed))
	for t, row := range changed {
		writes[t] = r.stream.Start(t.subject, nil, wire.JSON(row))
	}
	for t, write := range writes {
		if _, failure := write.Wait(ctx); failure != nil {
			r.mu.Lock()
			t.dirty, err = true, failure
			r.mu.Unlock()
		}
	}
	if errors.Is(err, context.DeadlineExceeded) { // perhaps on a server that has lost its data
		again, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second/2)
		defer cancel()
		_ = r.bus.Ensure(again, r.stream)
	}
	for _, p := range passes {
		err = errors.Join(err, r.catalog.NotePass(ctx, p)) // the next call that passes is the retry
	}
	return err
}

// collect copies what is to be stored, and forgets what is over.
func (r *Recorder) collect() (changed map[*tally]*Row, passes []catalog.Pass) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := wire.Now()
	changed = map[*tally]*Row{}
	for key, t := range r.rows {
		if t.dirty && now < t.Start.Add(Life) {
			t.dirty, changed[t] = false, &Row{Skill: t.Skill, Slot: t.Slot}
			for version, counts := range t.Versions {
				changed[t].Of(version).Add(counts)
			}
		} else if now > t.Start.Add(Period) {
			delete(r.rows, key)
		}
	}
	maps.DeleteFunc(r.arrivals, func(_ string, a arrival) bool { return now > a.at.Add(memory) })
	maps.DeleteFunc(r.failed, func(_ failedTurn, at wire.Instant) bool { return now > at.Add(memory) })
	passes = slices.Collect(maps.Keys(r.passes))
	clear(r.passes)
	r.urgent = false
	return changed, passes
}
