package session

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/skillbus/skillbus/event"
)

// Step is the outcome of one decision.
type Step struct {
	// Record is nil if nothing changed. Otherwise it must be stored before anything else is done.
	Record *Record
	// State follows the record, and lacks only its Seq.
	State    *State
	Commands []Command
	// More is set if the session can go further with no new input, in a record of its own.
	More bool
}

// Decide takes in the inputs and goes as far as one record allows. s is left as it was.
// carrier is the key of a message that the caller holds, and will hold until it has carried out
// the step. Only reports of outcomes may come several at once.
func (s *State) Decide(env Env, carrier string, inputs ...Input) Step {
	d := &decision{State: s.clone(), env: env,
		record: &Record{Format: Format, At: env.Now(), Index: s.Records, Prev: s.Seq, PrevToken: s.Token,
			Reborn: s.Erased(), Carrier: carrier, Token: env.Token()}}
	for _, in := range inputs {
		in.decide(d)
	}
	// Going further falls to whoever wrote last: any other message may be acknowledged already.
	for going := len(d.record.Facts) > 0 || s.Carrier == carrier; going && !d.more; {
		going = d.dropCancelled() || d.more || d.moveCalls() || d.moveTurn() || d.betweenTurns()
	}
	if d.releasing && len(d.record.Facts) == 0 {
		d.record.Carrier = ""
		d.fact(Fact{Released: true})
	}
	if len(d.record.Facts) == 0 {
		return Step{State: s, Commands: d.commands}
	}
	if d.record.Type == "" {
		d.record.Type = Internal
	}
	d.record.From = d.Base.After
	if len(d.History) > 0 {
		d.record.From = d.History[0].Base.After
	}
	d.seal(d.record)
	return Step{Record: d.record, State: d.State, Commands: d.commands, More: d.more}
}

// decision is a step being made. Its methods that return a bool report whether they got any further.
type decision struct {
	*State
	env       Env
	record    *Record
	commands  []Command
	more      bool
	releasing bool
}

func (d *decision) fact(f Fact) {
	if d.record.Facts == nil {
		d.record.Facts = make([]Fact, 0, 5) // what most records need
	}
	d.record.Facts = append(d.record.Facts, f)
	d.apply(d.record, &d.record.Facts[len(d.record.Facts)-1])
}

func (d *decision) do(commands ...Command) { d.commands = append(d.commands, commands...) }

// announce makes e the record's event. If the record has one already, it ends the record and returns false.
func (d *decision) announce(e event.Event) bool {
	switch has := &d.record.Event; {
	case has.Type == "", has.Type == event.CallFinished && e.Type == event.Reply && has.Request == e.Request:
		*has = e
	case has.Type == e.Type && has.Request == e.Request && e.Calls != nil:
		has.Calls = append(has.Calls, e.Calls...)
	default:
		d.more = true
		return false
	}
	return true
}

// newID makes an id from the record's token and the place in it, so the journal alone decides it.
func (d *decision) newID() string {
	sum := sha256.Sum256(strconv.AppendInt([]byte(d.record.Token+" "), int64(len(d.record.Facts)), 10))
	return hex.EncodeToString(sum[:12])
}

const (
	// checkpointEvery is the least number of records between checkpoints.
	checkpointEvery = 64
	// maxReplay is the most records that a replay should have to pass.
	maxReplay = 8 * checkpointEvery
)

// betweenTurns does what must wait until no turn runs, and then starts the next.
func (d *decision) betweenTurns() bool {
	switch {
	case d.Turn != nil:
		return false
	case d.Erasing && d.Idle():
		return d.entomb()
	// The record being made counts, or storing it would leave a step that More has not announced.
	case d.Records+min(len(d.record.Facts), 1)-d.Base.Records >= checkpointEvery:
		return d.checkpoint()
	case len(d.Queue) > 0:
		d.fact(Fact{Started: true})
		return true
	}
	return false
}

func (d *decision) checkpoint() bool {
	c := Checkpoint{State: *d.clone()}
	c.State.Base = Base{After: d.record.Prev, Records: d.Records}
	c.State.History = nil
	if c.Whole = len(d.History) > 0 && d.Records-d.History[0].Base.Records > maxReplay; c.Whole {
		c.State.History = slices.Clone(d.History)
		for i := range c.State.History {
			c.State.History[i].Base = c.State.Base
		}
	}
	return d.alone(Fact{Checkpoint: &c})
}

// entomb replaces the session with the little that keeps its old messages from being admitted again.
func (d *decision) entomb() bool {
	tombstone := &Tombstone{After: d.record.Prev, Cause: d.record.Carrier}
	blank := State{Admitted: d.Admitted, Base: Base{After: d.record.Prev}, Tombstone: tombstone}
	if !d.alone(Fact{Checkpoint: &Checkpoint{State: blank, Whole: true}}) {
		return false
	}
	d.do(Erase{tombstone.After})
	return true
}

// alone gives a fact a record of its own: this one if it is still empty, else the next.
func (d *decision) alone(f Fact) bool {
	d.more = true
	if len(d.record.Facts) > 0 {
		return false
	}
	d.fact(f)
	return true
}
