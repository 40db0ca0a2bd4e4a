package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// ledger is what the checks remember. It outlasts an erasure.
type ledger struct {
	// What the callers and the skills did.
	requests   map[place]string
	approved   map[string]bool
	executions map[string]int
	effects    map[string]bool
	alerted    map[string]bool

	// What the journal says. due holds the requests and tasks that lack their reply.
	admitted, started [2]uint64
	due               map[string]place
	replied           map[string]bool
	turn              string
	answered          map[session.Question]int
	calls             map[string]*call
	opened            []*call
	handoffs          []string
	erasing           bool
	reborn            bool
	replies           []event.Event

	// live holds the writer's state after each record, and frozen its JSON at that time.
	live   []*session.State
	frozen [][]byte
	// replayed is a cold replay of the journal from the sequence replayedFrom.
	replayed     *session.State
	replayedFrom uint64
}

type place struct {
	lane session.Lane
	seq  uint64
}

type call struct {
	session.Opened
	plan     *session.Plan
	children []*call
	outcome  *wire.Outcome
	// ended is the sequence of the record that holds the outcome.
	ended int
}

func (c *call) succeeded() bool { return c.outcome.Status == skill.StatusOK }

func newLedger() ledger {
	return ledger{requests: map[place]string{}, approved: map[string]bool{}, executions: map[string]int{},
		effects: map[string]bool{}, alerted: map[string]bool{}, due: map[string]place{}, replied: map[string]bool{},
		answered: map[session.Question]int{}, calls: map[string]*call{}}
}

func (r *run) checkRecord(e *store.Entry, before, after *session.State) {
	// A turn that hangs on an acknowledged message is only a crash away from hanging for ever.
	spent := slices.ContainsFunc(r.messages, func(m *message) bool { return m.done && m.key == e.Carrier })
	r.require(!spent, "record %d is carried by %s, which is acknowledged", e.Seq, e.Carrier)
	for i := range e.Facts {
		r.checkFact(e, &e.Facts[i], before)
	}
	if e.Type == event.Reply {
		_, due := r.due[e.Request]
		r.require(due && !r.replied[e.Request], "promise 1: %s gets a reply that is not due", e.Request)
		delete(r.due, e.Request)
		r.replied[e.Request], r.replies = true, append(r.replies, e.Event)
	}
	if t := after.Turn; t != nil && (t.ID != r.turn || before.Turn == nil) {
		r.require(r.turn == "" || r.replied[r.turn], "promise 2: %s starts while %s runs", t.ID, r.turn)
		if r.turn = t.ID; t.Task == nil {
			at := r.due[t.ID]
			r.require(at.seq > r.started[at.lane], "promise 2: %s starts out of order", t.ID)
			r.started[at.lane] = at.seq
		}
	}
	if after.Erased() {
		r.require(len(r.due) == 0, "promise 1: the session is erased with replies due: %v", r.due)
		r.replied, r.turn, r.erasing, r.reborn = map[string]bool{}, "", false, true
	}
	if r.live = append(r.live, after); r.thorough {
		r.frozen = append(r.frozen, wire.JSON(after))
		r.checkReplay(e)
	}
}

// checkAtRest wants a step that says it goes no further to mean it, as its message is then acknowledged.
func (r *run) checkAtRest(step session.Step) {
	if carrier := step.State.Carrier; !step.More && carrier != "" {
		r.require(step.State.Decide(r, carrier).Record == nil, "the session can go further after record %d", step.State.Seq)
	}
}

func (r *run) checkFact(e *store.Entry, f *session.Fact, before *session.State) {
	switch {
	case f.Admitted != nil:
		r.checkAdmission(place{f.Admitted.Lane, f.Admitted.Seq})
	case f.Answered != nil:
		question := before.Turn.Question()
		r.require(r.answered[question] == 0, "promise 3: the journal has two answers to %v", question)
		r.require(f.Answered.Model == fmt.Sprint(question), "the answer to %s passes for that to %v", f.Answered.Model, question)
		r.answered[question] = int(e.Seq)
	case f.Opened != nil:
		c := &call{Opened: *f.Opened}
		r.require(r.calls[c.ID] == nil, "the id %s is used twice", c.ID)
		if r.calls[c.ID], r.opened = c, append(r.opened, c); c.Parent != "" {
			r.calls[c.Parent].children = append(r.calls[c.Parent].children, c)
		}
	case f.Changed != nil:
		r.checkChange(r.calls[f.Changed.Call], f.Changed, int(e.Seq))
	case f.Detached != "":
		r.due[f.Detached] = place{}
	case f.HandedOff != nil:
		r.handoffs = append(r.handoffs, f.HandedOff.Call)
	case f.Erasing:
		r.erasing, r.handoffs = true, nil
	}
}

func (r *run) checkAdmission(at place) {
	r.require(at.seq > r.admitted[at.lane], "promise 1: message %v is admitted again", at)
	for seq := r.admitted[at.lane] + 1; seq < at.seq; seq++ {
		r.require(r.requests[place{at.lane, seq}] == "", "promise 2: message %v overtakes request %d", at, seq)
	}
	r.admitted[at.lane] = at.seq
	id := r.requests[at]
	if _, repeat := r.due[id]; id != "" && !repeat && !r.replied[id] {
		r.due[id] = at
	}
	if m := r.lanes[at.lane][at.seq-1]; id == "" {
		waiting := r.lanes[session.BatchLane][r.admitted[session.BatchLane]:]
		r.require(len(waiting) == 0 || waiting[0].at > m.at, "promise 2: %s overtakes a batch request", m.key)
	}
}

func (r *run) checkChange(c *call, ch *session.Change, seq int) {
	r.require(c.outcome == nil, "promise 3: call %s goes on after its end", c.ID)
	if ch.Phase == session.Sent || ch.Plan != nil {
		c.plan = ch.Plan
	}
	if ch.Phase != session.Done {
		return
	}
	c.outcome, c.ended = ch.Outcome, seq
	for _, child := range c.children {
		if r.require(child.outcome != nil, "call %s ends before its child %s", c.ID, child.ID); r.failure != nil {
			return
		}
	}
	if c.plan != nil && !r.erasing {
		r.checkWorkflow(c)
	}
}

// checkWorkflow holds a workflow to all or nothing.
func (r *run) checkWorkflow(c *call) {
	for _, step := range c.plan.Steps {
		var done, acted bool
		tries := map[session.Role]int{}
		for _, child := range c.children {
			if child.Step == step.ID {
				tries[child.Role]++
				done = done || child.Role != session.Rollback && child.succeeded()
				acted = acted || child.Role != session.Rollback && child.succeeded() && r.effects[child.ID]
			}
		}
		optional := step.When != "" || bytes.Contains(step.Arguments, []byte("{steps.parcel"))
		r.require(done || optional || !c.succeeded(), "workflow %s succeeds without its step %s", c.ID, step.ID)
		r.require(tries[session.PlanStep] <= 1 && tries[session.Fallback] <= 1, "workflow %s repeats its step %s", c.ID, step.ID)
		rollbacks := 0
		if acted && step.Rollback != nil && !c.succeeded() {
			rollbacks = 1
		}
		r.require(tries[session.Rollback] == rollbacks, "workflow %s rolls %s back %d times", c.ID, step.ID, tries[session.Rollback])
	}
}

func (r *run) checkReplay(e *store.Entry) {
	if r.replayed == nil || r.replayedFrom != e.From || e.Prev == 0 {
		r.replayed, r.replayedFrom = &session.State{}, e.From
	}
	from := max(r.replayed.Seq, e.From)
	if r.replayed.Seq == 0 {
		from = max(from, uint64(r.purged))
	}
	for _, next := range r.records[from:] {
		r.require(r.replayed.Precedes(&next.Record), "promise 5: a replay from %d breaks at record %d", e.From, next.Seq)
		r.replayed = r.replayed.Apply(&next.Record, next.Seq)
	}
	r.checkLoaded(r.replayed)
}

// checkLoaded compares a state with the one that the writer of its last record had.
func (r *run) checkLoaded(s *session.State) {
	if !r.thorough || s.Seq == 0 {
		return
	}
	got, want := []byte(wire.JSON(s)), r.frozen[s.Seq-1]
	if r.reborn && !bytes.Equal(got, want) {
		got, want = withoutTombstone(s), withoutTombstone(r.live[s.Seq-1])
	}
	r.require(bytes.Equal(got, want), "promise 5: a replay gives\n%s\nand the writer had\n%s", got, want)
}

// withoutTombstone leaves out what only a replay that began with a tombstone, since purged, can know.
func withoutTombstone(state *session.State) []byte {
	s := *state
	s.Tombstone, s.Admitted, s.Records, s.Base = nil, [2]session.Cursor{}, 0, session.Base{}
	s.History = slices.Clone(s.History)
	for i := range s.History {
		s.History[i].Base = s.Base
	}
	if s.Turn != nil {
		s.Turn = new(*s.Turn)
		s.Turn.Base = s.Base
	}
	return wire.JSON(s)
}

// checkQuestion is told how many records there were before the asker last looked at the session.
func (r *run) checkQuestion(s *session.State, known int) {
	seq := r.answered[s.Turn.Question()]
	r.require(seq == 0 || seq > known, "promise 3: the model is asked again for the answer in record %d", seq)
	for _, past := range s.History {
		r.checkMessages(past.Messages, true)
	}
	r.checkMessages(s.Turn.Messages, false)
}

// checkMessages wants each call followed by its result, and only a finished turn to end in the model's words.
func (r *run) checkMessages(messages []chat.Message, finished bool) {
	var open []chat.Call
	for i, m := range messages {
		if m.Role == chat.ToolResult && len(open) > 0 && open[0].ID == m.CallID && m.Text != "" {
			open = open[1:]
			continue
		}
		last := finished && i == len(messages)-1
		fits := m.Role == chat.User && i == 0 || m.Role == chat.Assistant && (len(m.Calls) == 0) == last
		r.require(fits && len(open) == 0, "message %d is out of place in %s", i, lazyJSON{messages})
		open = m.Calls
	}
	r.require(len(open) == 0 && (messages[len(messages)-1].Role == chat.Assistant) == finished, "the history ends badly: %s", lazyJSON{messages})
}

func (r *run) checkSend(c *wire.Call, known int) {
	ended := r.calls[c.ID].ended
	r.require(ended == 0 || ended > known, "promise 3: call %s is sent again after its result in record %d", c.ID, ended)
}

func (r *run) checkRecall(c session.Recall) {
	// The first record after a purge follows no sequence.
	r.require(c.After == 0 || r.records[c.After].Type == event.Reply, "a repeat recalls record %d, which is no reply", c.After+1)
}

func (r *run) checkExecution(c *wire.Call, m *skill.Manifest) {
	r.require(!m.NeedsApproval() || r.approved[c.ID], "promise 4: call %s runs without its approval", c.ID)
	r.require(c.User.HasAny(m.Roles), "call %s runs for a user without the role", c.ID)
	r.executions[c.ID]++
	r.require(!m.Effectful() || m.Idempotent || r.executions[c.ID] == 1, "promise 4: call %s runs twice", c.ID)
}

func (r *run) noteEffect(c *wire.Call, m *skill.Manifest) {
	r.effects[c.ID] = r.effects[c.ID] || m.Effectful()
}

// checkEnd runs when nothing more will happen.
func (r *run) checkEnd() {
	for at, id := range r.requests {
		r.require(at.seq <= r.admitted[at.lane], "promise 1: %s is never admitted", id)
	}
	r.require(len(r.due) == 0, "promise 1: no reply comes for %v", r.due)
	for _, m := range r.messages {
		r.require(m.done && m.copies == 0, "promise 6: %s is still held", m.key)
	}
	for _, c := range r.opened {
		if r.require(c.outcome != nil, "call %s never ends", c.ID); r.failure != nil {
			return
		}
		undone := slices.ContainsFunc(c.children, func(child *call) bool { return child.Role == session.Rollback && child.succeeded() })
		owned := c.succeeded() || c.outcome.Code == skill.OutcomeUnknown || undone
		r.require(owned || !r.effects[c.ID], "promise 4: call %s took effect, yet ends as %s", c.ID, c.outcome.Code)
		r.require(!r.effects[c.ID] || c.plan == nil || len(c.children) == 0, "promise 4: call %s took effect both by itself and in steps", c.ID)
	}
	for _, id := range r.handoffs {
		r.require(r.alerted[id] || r.reborn, "nobody hears that call %s was handed off", id)
	}
	r.require(!r.erasing, "the erasure never ends")
	for i, s := range r.live {
		r.require(!s.Erased() || i < r.purged, "tombstone %d stays", i+1)
		r.require(i < len(r.live)-1 || s.Idle(), "the session is not idle in the end")
		r.require(!r.thorough || bytes.Equal(wire.JSON(s), r.frozen[i]), "the state after record %d was changed later", i+1)
	}
}
