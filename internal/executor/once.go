package executor

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// mark is a job's view of the once_per mark that all equal calls of an app share.
type mark struct {
	job *job
	key string
	// stored and revision are as last read or written.
	stored   storedMark
	revision uint64
}

// storedMark names the call that came first. It outlasts that call's session, so it holds none
// of the user's text. While it is running, that call's claim says how things stand.
type storedMark struct {
	State   markState    `json:"state,omitempty"`
	Session string       `json:"session,omitempty"`
	Claim   string       `json:"claim,omitempty"`
	User    string       `json:"user,omitempty"`
	Writer  string       `json:"writer"`
	At      wire.Instant `json:"at"`
}

type markState string

const (
	markFree    markState = ""
	markRunning markState = "running"
	markKept    markState = "kept"
)

// markFor returns nil for a skill without once_per.
func markFor(j *job) *mark {
	if len(j.skill.OncePer) == 0 {
		return nil
	}
	return &mark{job: j, key: onceKey(j.skill.Name, j.skill.OncePer, j.call.Arguments)}
}

func onceKey(name string, fields []string, arguments json.RawMessage) string {
	var all map[string]any
	dec := json.NewDecoder(bytes.NewReader(arguments))
	dec.UseNumber()
	_ = dec.Decode(&all) // they have passed the schema
	chosen := map[string]any{}
	for _, field := range fields {
		chosen[field] = canonical(all[field])
	}
	return digest(wire.JSON([]any{name, chosen}))
}

// canonical spells equal numbers alike. Encoding does the same for strings and the order of fields.
func canonical(value any) any {
	switch v := value.(type) {
	case json.Number:
		if d, _, err := apd.NewFromString(string(v)); err == nil {
			d.Reduce(d)
			return json.Number(d.Text('e'))
		}
	case []any:
		for i := range v {
			v[i] = canonical(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = canonical(v[name])
		}
	}
	return value
}

// look returns the outcome that an equal call has settled for this one, or nil if this one is to
// run. While an equal call runs, this one waits in the queue, where it takes no slot.
func (m *mark) look() (*wire.Outcome, error) {
	j := m.job
	for {
		if err := m.read(); err != nil {
			return nil, err
		}
		switch {
		case m.stored.State == markFree, m.own():
			return nil, nil
		case m.stored.State == markKept:
			return m.replay()
		}
		first, err := j.w.bus.ReadClaim(j.w.life, wire.Session{App: j.Session.App, ID: m.stored.Session}, m.stored.Claim)
		switch {
		case err != nil:
		case first.Owner == "": // expired or erased, so nobody can say that it did nothing
			err = m.write(markKept)
		case first.Outcome != nil && first.Outcome.Status != skill.StatusPending:
			err = m.settle(*first.Outcome)
		case first.Outcome != nil && time.Since(j.msg.Time) > longWait: // it may stay so for days
			return alreadyDone("the same call was made before and is still pending"), nil
		case j.Expired(wire.Now()):
			return alreadyDone("the same call was made before and is still running"), nil
		case first.Outcome != nil:
			err = shortly // its end may be on the way to the claim
		default:
			err = later(min(max(time.Since(m.stored.At.Time())/2, 50*time.Millisecond), 2*time.Second))
		}
		if err != nil && !errors.Is(err, bus.ErrConflict) {
			return nil, err
		}
	}
}

func alreadyDone(message string) *wire.Outcome {
	return new(wire.Failure(skill.AlreadyDone, "%s", message))
}

func (m *mark) replay() (*wire.Outcome, error) {
	outcome := alreadyDone("the same call was made before, and is not made again")
	if m.stored.User != m.user() {
		return outcome, nil
	}
	stored, err := m.job.w.bus.Once.Last(m.job.w.life, m.resultSubject())
	if errors.Is(err, bus.ErrNotFound) {
		return outcome, nil
	}
	if err != nil {
		return nil, err
	}
	outcome = new(wire.Outcome)
	return outcome, wire.Unmarshal(stored.Data, outcome)
}

// take makes this call the first, if the skill has once_per and the mark is as look found it.
func (m *mark) take() error {
	if m == nil || m.own() {
		return nil
	}
	m.stored = storedMark{Session: m.job.Session.ID, Claim: m.job.claim.name, User: m.user()}
	err := m.write(markRunning)
	if errors.Is(err, bus.ErrConflict) {
		return atOnce
	}
	return err
}

// settleOwn settles the mark if this call took it, in this delivery or an earlier one.
func (m *mark) settleOwn(o wire.Outcome) error {
	if err := m.read(); err != nil || !m.own() {
		return err
	}
	var err error
	if m.job.claim.erased() {
		err = m.write(markKept)
	} else {
		err = m.settle(o)
	}
	if errors.Is(err, bus.ErrConflict) { // an equal call was quicker
		return nil
	}
	return err
}

// settle frees the mark or keeps it for good, by the outcome of the call that took it.
func (m *mark) settle(o wire.Outcome) error {
	switch {
	case o.Status == skill.StatusPending:
		return nil // its session will put the final outcome in the claim
	case o.Status == skill.StatusError && o.Code != skill.OutcomeUnknown && o.Code != skill.OutputInvalid && o.Code != skill.AlreadyDone:
		m.stored = storedMark{}
		return m.write(markFree)
	}
	// An object belongs to the first session alone.
	replay := wire.Outcome{Result: o.Result, Size: o.Size, Preview: o.Preview, Cached: true}
	if _, err := m.job.w.bus.Once.Publish(m.job.w.life, m.resultSubject(), nil, wire.JSON(replay)); err != nil {
		return err
	}
	return m.write(markKept)
}

func (m *mark) own() bool {
	return m.stored.State == markRunning && m.stored.Session == m.job.Session.ID && m.stored.Claim == m.job.claim.name
}

func (m *mark) user() string { return digest([]byte(m.key + userID(&m.job.Call))) }

func (m *mark) subject() string { return bus.Once.Subject(m.job.Session.App, m.key) }

func (m *mark) resultSubject() string {
	return bus.Once.Subject(m.job.Session.App, m.stored.Session, m.key)
}

func (m *mark) read() error {
	m.stored, m.revision = storedMark{}, 0
	stored, err := m.job.w.bus.Once.Last(m.job.w.life, m.subject())
	if errors.Is(err, bus.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	m.revision = stored.Sequence
	return wire.Unmarshal(stored.Data, &m.stored)
}

func (m *mark) write(state markState) (err error) {
	w := m.job.w
	m.stored.State, m.stored.Writer, m.stored.At = state, w.bus.ID, wire.Now()
	m.revision, err = w.bus.Once.Swap(w.life, m.subject(), m.revision, wire.JSON(m.stored))
	return err
}
