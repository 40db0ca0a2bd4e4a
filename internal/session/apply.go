package session

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Apply returns the state after a stored record. s is left as it was.
func (s *State) Apply(r *Record, seq uint64) *State {
	next := s.clone()
	for i := range r.Facts {
		next.apply(r, &r.Facts[i])
	}
	next.seal(r)
	next.Seq = seq
	return next
}

// Precedes reports whether r can be applied to s. A replay from nothing may begin with a session's
// first record, with a checkpoint, or with the first record after a tombstone that has since gone.
func (s *State) Precedes(r *Record) bool {
	if s.Seq != 0 {
		return s.Seq == r.Prev && s.Token == r.PrevToken
	}
	return r.Prev == 0 || r.Reborn || len(r.Facts) > 0 && r.Facts[0].Checkpoint != nil
}

func (s *State) seal(r *Record) {
	s.Token, s.At, s.Carrier = r.Token, r.At, r.Carrier
	s.Records++
}

// apply is the only code that changes a state, whether deciding or replaying.
func (s *State) apply(r *Record, f *Fact) {
	switch {
	case f.Admitted != nil:
		s.Admitted[f.Admitted.Lane] = *f.Admitted
	case f.Queued != nil:
		s.Queue = append(s.Queue, *f.Queued)
	case f.Started:
		s.start(r)
	case f.Asking:
		s.Turn.Driver = r.Carrier
	case f.Summarized != nil:
		s.Summary = f.Summarized.Text
		s.History = slices.DeleteFunc(slices.Clone(s.History), func(p Past) bool { return p.Number <= f.Summarized.Through })
	case f.Answered != nil:
		s.Turn.answer(f.Answered)
	case f.RoundEnded:
		s.endRound()
	case f.Cancelled != "":
		s.cancel(f.Cancelled)
	case f.Replied:
		s.reply(r)
	case f.Opened != nil:
		s.open(r, f.Opened)
	case f.Changed != nil:
		s.change(r, f.Changed)
	case f.Approved != "":
		s.Call(f.Approved).Approved = true
	case f.Detached != "":
		s.Call(f.Detached).Origin = new(s.Turn.Origin)
		s.Turn.Tasks = append(s.Turn.Tasks, f.Detached)
	case f.Stopped != "":
		c := s.Call(f.Stopped)
		c.Stopping, c.Cause = true, r.Carrier
	case f.TaskEnded != "":
		s.endTask(r, s.Call(f.TaskEnded))
	case f.Completed != nil:
		s.Call(f.Completed.Call).Outcome = f.Completed.Outcome
	case f.Progressed != nil:
		s.Call(f.Progressed.Call).ProgressAt = f.Progressed.At
	case f.HandedOff != nil:
		s.Handoffs = append(s.Handoffs[max(len(s.Handoffs)-MaxRoundCalls, 0):], *f.HandedOff)
	case f.Settled != nil:
		s.Settlements = append(s.Settlements[max(len(s.Settlements)-MaxRoundCalls, 0):], Settlement{f.Settled.Call.ID, r.Prev, r.Carrier})
	case f.Erasing:
		s.Erasing = true
	case f.Checkpoint != nil:
		s.restore(f.Checkpoint)
	}
}

func (s *State) start(r *Record) {
	for _, e := range s.Queue[0].History {
		s.Turns++
		s.History = append(s.History, Past{Number: s.Turns, Base: s.Base, Messages: []chat.Message{
			{Role: chat.User, Text: cmp.Or(e.Message, "[No message.]")},
			{Role: chat.Assistant, Text: cmp.Or(e.Reply, "[No answer.]")},
		}})
	}
	s.Turns++
	t := &Turn{Request: s.Queue[0], Past: Past{Number: s.Turns, After: r.Prev, Base: s.Base}, Started: r.At}
	s.Turn, s.Queue, t.History = t, s.Queue[1:], nil
	if len(s.Queue) == 0 {
		s.Queue = nil // or the array would keep the request's text in memory
	}
	switch {
	case t.Direct:
	case t.Task != nil:
		// A skill's words must never pass for the user's, so they come as the result of a call.
		id := modelID(t.ID[modelIDLength:])
		asked := chat.Call{ID: id, Name: wire.TaskResult, Arguments: wire.JSON(map[string]string{"task": t.ID, "skill": t.Skill})}
		t.After = t.Task.After
		t.Messages = []chat.Message{
			{Role: chat.Assistant, Calls: []chat.Call{asked}},
			{Role: chat.ToolResult, CallID: id, Text: show(&t.Task.Outcome, id)},
		}
		t.note(t.Skill, t.Arguments, &t.Task.Outcome)
	default:
		t.Messages = []chat.Message{{Role: chat.User, Text: t.Message}}
	}
}

func (t *Turn) answer(a *Answered) {
	t.Driver, t.Usage, t.Found = "", t.Usage.Plus(a.Usage), append(t.Found, a.Found...)
	if a.Calling {
		t.Rounds++
		t.Messages = append(t.Messages, chat.Message{Role: chat.Assistant, Text: a.Text, Echo: a.Echo})
	}
}

// note remembers a call whose outcome is unknown, so that the same call again needs an approval.
func (t *Turn) note(name string, arguments json.RawMessage, o *wire.Outcome) {
	if o.Code == skill.OutcomeUnknown {
		t.Unknown = append(t.Unknown, fingerprint(name, arguments))
	}
}

func (s *State) open(r *Record, o *Opened) {
	s.Calls = append(s.Calls, &Call{Opened: *o, Since: r.At})
	if o.Parent != "" {
		return
	}
	t := s.Turn
	t.Round = append(t.Round, o.ID)
	if !t.Direct {
		answer := &t.Messages[len(t.Messages)-1] // added by this same record, so no other state shares it
		answer.Calls = append(answer.Calls, chat.Call{ID: modelID(o.ID), Name: o.Skill, Arguments: o.Arguments, Extra: o.Extra})
	}
}

func (s *State) change(r *Record, ch *Change) {
	c := s.Call(ch.Call)
	c.Phase, c.Since, c.Until, c.Cause = ch.Phase, r.At, ch.Until, r.Carrier
	c.Version, c.Reply = cmp.Or(ch.Version, c.Version), ch.Reply
	c.Plan, c.Outcome = cmp.Or(ch.Plan, c.Plan), cmp.Or(ch.Outcome, c.Outcome)
	if ch.Arguments != nil {
		c.Arguments = ch.Arguments
	}
	if ch.Injected != nil {
		c.Injected = ch.Injected
	}
	switch ch.Phase {
	case Approving:
		c.Approvers = ch.Approvers
	case Sent:
		c.Dispatch++
		c.Terms, c.Plan = ch.Terms, ch.Plan
	case Done:
		s.Calls = slices.DeleteFunc(s.Calls, func(child *Call) bool { return child.Parent == c.ID })
		s.keepValues(c.Outcome.NextContext)
		if s.Turn != nil {
			s.Turn.Usage = s.Turn.Usage.Plus(c.Outcome.Usage)
			s.Turn.note(c.Skill, c.Arguments, c.Outcome)
		}
	}
}

// keepValues adds to the session's values. Past MaxValuesBytes, the largest of the older ones go.
func (s *State) keepValues(added map[string]json.RawMessage) {
	if len(added) == 0 {
		return
	}
	older := slices.SortedFunc(maps.Keys(s.Values), func(a, b string) int {
		return cmp.Or(len(s.Values[a])-len(s.Values[b]), cmp.Compare(a, b))
	})
	values, size := maps.Clone(added), 0
	for name, value := range added {
		size += len(name) + len(value)
	}
	for _, name := range older {
		if _, replaced := added[name]; replaced {
			continue
		}
		if size += len(name) + len(s.Values[name]); size <= MaxValuesBytes {
			values[name] = s.Values[name]
		}
	}
	s.Values = values
}

func (s *State) endRound() {
	t := s.Turn
	for _, id := range t.Round {
		var text string
		if c := s.Call(id); c != nil && c.Origin == nil {
			text = show(c.Outcome, modelID(id))
			s.remove(c)
		} else {
			text = taskStarted(id)
		}
		if !t.Direct {
			t.Messages = append(t.Messages, chat.Message{Role: chat.ToolResult, CallID: modelID(id), Text: text})
		}
	}
	t.Round = nil
}

func (s *State) remove(c *Call) {
	s.Calls = slices.DeleteFunc(s.Calls, func(each *Call) bool { return each == c })
}

func (s *State) endTask(r *Record, c *Call) {
	report := Request{Origin: *c.Origin, Skill: c.Skill, Arguments: c.Arguments,
		Task:      &TaskEnd{Parent: c.Origin.ID, Outcome: *c.Outcome, Reply: c.Reply, After: r.Prev},
		Cancelled: s.Erasing || c.Stopping && c.Outcome.Status != skill.StatusOK && c.Outcome.Code != skill.OutcomeUnknown}
	report.ID = c.ID
	s.Queue = append(s.Queue, report)
	s.remove(c)
}

func (s *State) cancel(id string) {
	if s.Turn != nil && s.Turn.ID == id {
		s.Turn.Cancelled = true
		return
	}
	s.Queue = slices.Clone(s.Queue)
	s.Queue[s.queued(id)].Cancelled = true
}

// queued returns a request's place in the queue, or -1.
func (s *State) queued(id string) int {
	return slices.IndexFunc(s.Queue, func(r Request) bool { return r.ID == id })
}

func (s *State) reply(r *Record) {
	s.Recent = s.Recent.with(r.Request, r.Prev)
	if i := s.queued(r.Request); i >= 0 {
		s.Queue = slices.Concat(s.Queue[:i], s.Queue[i+1:])
	}
	t := s.Turn
	if t == nil || t.ID != r.Request {
		return
	}
	s.Turn = nil
	if !t.Direct {
		t.Messages = append(t.Messages, chat.Message{Role: chat.Assistant, Text: lastWords(&r.Event)})
		s.History = append(s.History, t.Past)
	}
}

// lastWords ends every turn in the history with an assistant's message, as some endpoints insist.
func lastWords(reply *event.Event) string {
	switch {
	case reply.Status == event.Cancelled:
		return reply.Text + "[This turn was cancelled.]"
	case reply.Error != nil:
		return reply.Text + "[This turn failed: " + reply.Error.Code + ".]"
	}
	return reply.Text
}

func (s *State) restore(c *Checkpoint) {
	history := s.History
	*s = *c.State.clone()
	if !c.Whole {
		s.History = history
	}
}
