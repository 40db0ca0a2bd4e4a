// Package session is the state machine of one conversation. It has no I/O and no clock.
//
// [State.Decide] takes an input and returns a [Step]: a record for the journal, the state after
// it, and commands. The worker around it appends the record, carries out the commands and only
// then acknowledges the input. [State.Apply] folds stored records back into the same state.
//
// Every message that a worker holds has a key, and a record names the key that carried it. After
// a crash that message comes again, and [State.Owed] and [State.Driver] say what is still to do.
package session

import (
	"encoding/json"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// State is a session as of one journal record. The zero State is a new session.
// Its JSON form is stored, in checkpoints and snapshots.
type State struct {
	// Seq, Token, At and Carrier are those of the last record.
	Carrier string       `json:"carrier,omitempty"`
	Seq     uint64       `json:"seq,omitempty"`
	Token   string       `json:"token,omitempty"`
	At      wire.Instant `json:"at,omitempty"`
	// Records counts the records so far, and Base is the last checkpoint among them.
	Records int  `json:"records,omitempty"`
	Base    Base `json:"base,omitzero"`

	Admitted [lanes]Cursor `json:"admitted"`
	Recent   Recent        `json:"recent,omitempty"`

	Queue []Request `json:"queue,omitempty"`
	Turn  *Turn     `json:"turn,omitempty"`
	// Calls holds the open round's calls, the tasks, and all their children, parents first.
	Calls []*Call `json:"calls,omitempty"`

	// Turns counts the turns started. History holds the latest, and Summary stands for the rest.
	Turns   int                        `json:"turns,omitempty"`
	History []Past                     `json:"history,omitempty"`
	Summary string                     `json:"summary,omitempty"`
	Values  map[string]json.RawMessage `json:"values,omitempty"`

	Handoffs    []Handoff    `json:"handoffs,omitempty"`
	Settlements []Settlement `json:"settlements,omitempty"`
	Erasing     bool         `json:"erasing,omitempty"`
	Tombstone   *Tombstone   `json:"tombstone,omitempty"`
}

// Base locates a checkpoint: it is the session's first record after the sequence After.
type Base struct {
	After   uint64 `json:"after,omitempty"`
	Records int    `json:"records,omitempty"`
}

// Lane is a stream of requests. Order holds within a lane.
type Lane int

// The lanes.
const (
	ChatLane Lane = iota
	BatchLane
	lanes
)

// Cursor marks a message in a lane's stream.
type Cursor struct {
	Lane Lane         `json:"lane,omitempty"`
	Seq  uint64       `json:"seq,omitempty"`
	At   wire.Instant `json:"at,omitempty"`
}

// Origin is what a request hands down to its calls and tasks.
type Origin struct {
	ID          string          `json:"id"`
	Agent       string          `json:"agent,omitempty"`
	User        *event.User     `json:"user,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	TraceParent string          `json:"traceparent,omitempty"`
	Stream      bool            `json:"stream,omitempty"`
	Batch       bool            `json:"batch,omitempty"`
	// Direct is set when a skill runs with no model.
	Direct bool `json:"direct,omitempty"`
}

// Request is a turn that has not started.
type Request struct {
	Origin
	Message   string           `json:"message,omitempty"`
	History   []event.Exchange `json:"history,omitempty"`
	Skill     string           `json:"skill,omitempty"`
	Arguments json.RawMessage  `json:"arguments,omitempty"`
	// Task is set for the turn that reports a task's end. Its ID is then the call's.
	Task      *TaskEnd `json:"task,omitempty"`
	Cancelled bool     `json:"cancelled,omitempty"`
}

// Size is about how many bytes the request holds.
func (r *Request) Size() int {
	size := len(r.Message) + len(r.Arguments) + len(r.Metadata)
	for _, e := range r.History {
		size += len(e.Message) + len(e.Reply)
	}
	if r.User != nil {
		size += len(r.User.Attributes)
	}
	if r.Task != nil {
		size += len(r.Task.Outcome.Data)
	}
	return size
}

// TaskEnd is how a task ended.
type TaskEnd struct {
	Parent  string       `json:"parent"`
	Outcome wire.Outcome `json:"outcome"`
	Reply   string       `json:"reply,omitempty"`
	// After locates the record that holds the outcome.
	After uint64 `json:"after,omitempty"`
}

// Turn is the request being answered.
type Turn struct {
	Request
	Past    `json:"past"`
	Started wire.Instant `json:"started"`
	// Rounds counts the rounds of calls, and Round lists the calls of the open one.
	Rounds int      `json:"rounds,omitempty"`
	Round  []string `json:"round,omitempty"`
	// Driver is the key of the message whose holder must ask the model, or "" if nobody must.
	Driver string      `json:"driver,omitempty"`
	Usage  event.Usage `json:"usage,omitzero"`
	Tasks  []string    `json:"tasks,omitempty"`
	// Unknown holds the fingerprints of calls that ended as outcome_unknown.
	Unknown []string `json:"unknown,omitempty"`
}

// Past is what is remembered of a turn.
type Past struct {
	Number   int            `json:"number"`
	Messages []chat.Message `json:"messages,omitempty"`
	// Found lists skills that the model came upon by searching.
	Found []string `json:"found,omitempty"`
	// After precedes the records that hold the turn's results in full.
	After uint64 `json:"after,omitempty"`
	// Base is the checkpoint from which a replay rebuilds the turn.
	Base Base `json:"base,omitzero"`
}

// Call is one skill call. Dependencies, steps, fallbacks and rollbacks are its children.
type Call struct {
	Opened
	Phase Phase `json:"phase,omitempty"`
	// Since and Until bound the present phase, and Cause is the key of the message that began it.
	Since wire.Instant `json:"since,omitempty"`
	Until wire.Instant `json:"until,omitempty"`
	Cause string       `json:"cause,omitempty"`

	Version  string          `json:"version,omitempty"`
	Dispatch int             `json:"dispatch,omitempty"`
	Terms    Terms           `json:"terms,omitzero"`
	Injected json.RawMessage `json:"injected,omitempty"`
	Plan     *Plan           `json:"plan,omitempty"`
	// Approvers are the roles that may approve the call.
	Approvers  []string     `json:"approvers,omitempty"`
	Approved   bool         `json:"approved,omitempty"`
	Stopping   bool         `json:"stopping,omitempty"`
	ProgressAt wire.Instant `json:"progress_at,omitempty"`
	// Origin is set once the call is a task, and so outlives its turn.
	Origin *Origin `json:"origin,omitempty"`

	// Outcome is final once the call is Done. Earlier it is what the call will end with unless a child does better.
	Outcome *wire.Outcome `json:"outcome,omitempty"`
	// Reply is a workflow's own answer to the user.
	Reply string `json:"reply,omitempty"`
}

// Phase is what a call waits for.
type Phase string

// The phases. A call passes through New and Ready without waiting.
const (
	New         Phase = ""
	Gathering   Phase = "dependencies"
	Ready       Phase = "ready"
	Approving   Phase = "approval"
	Sent        Phase = "sent"
	Pending     Phase = "pending"
	Stepping    Phase = "steps"
	FallingBack Phase = "fallback"
	Undoing     Phase = "rollback"
	Done        Phase = "done"
)

// Role is what a child does for its parent.
type Role string

// The roles. A call that the model or the request made has none.
const (
	Dependency Role = "dependency"
	PlanStep   Role = "step"
	Fallback   Role = "fallback"
	Rollback   Role = "rollback"
)

// Terms are what the machine must know of a version after it has sent it a call,
// even if the version leaves the catalog.
type Terms struct {
	Effectful bool `json:"effectful,omitempty"`
	Claimed   bool `json:"claimed,omitempty"`
	// Cancel is empty for discard.
	Cancel skill.CancelPolicy `json:"cancel,omitempty"`
	// Rerun is set on a harmless call to a canary, which the stable version runs again if it fails.
	Rerun bool `json:"rerun,omitempty"`
	// Once is set for a skill with once_per.
	Once           bool `json:"once,omitempty"`
	ContextTurns   int  `json:"context_turns,omitempty"`
	ContextSummary bool `json:"context_summary,omitempty"`
}

// Plan is a workflow being run.
type Plan struct {
	Steps []skill.Step `json:"steps"`
	Reply string       `json:"reply,omitempty"`
}

// Handoff is a call that was passed to a person.
type Handoff struct {
	Request string `json:"request"`
	Call    string `json:"call"`
	Skill   string `json:"skill"`
	Cause   string `json:"cause,omitempty"`
}

// Settlement locates a call's [Settled] fact: it is in the session's first record after the sequence After.
type Settlement struct {
	Call  string `json:"call"`
	After uint64 `json:"after"`
	Cause string `json:"cause,omitempty"`
}

// Tombstone is all that is left of an erased session. It follows the sequence After.
type Tombstone struct {
	After uint64 `json:"after"`
	Cause string `json:"cause,omitempty"`
}

// clone returns a copy that facts can change. What only grows by appending stays shared,
// but without spare capacity, so that two copies of one state cannot write over each other.
func (s *State) clone() *State {
	next := *s
	next.Recent, next.Queue = slices.Clip(s.Recent), slices.Clip(s.Queue)
	next.History, next.Handoffs = slices.Clip(s.History), slices.Clip(s.Handoffs)
	next.Settlements = slices.Clip(s.Settlements)
	if s.Turn != nil {
		t := *s.Turn
		t.Messages, t.Found, t.Round = slices.Clip(t.Messages), slices.Clip(t.Found), slices.Clip(t.Round)
		t.Tasks, t.Unknown = slices.Clip(t.Tasks), slices.Clip(t.Unknown)
		next.Turn = &t
	}
	next.Calls = make([]*Call, len(s.Calls))
	for i, c := range s.Calls {
		next.Calls[i] = new(*c)
	}
	return &next
}

// Call returns the open call with this id, or nil.
func (s *State) Call(id string) *Call {
	if i := slices.IndexFunc(s.Calls, func(c *Call) bool { return c.ID == id }); i >= 0 {
		return s.Calls[i]
	}
	return nil
}

func (s *State) children(parent *Call) (children []*Call) {
	for _, c := range s.Calls {
		if c.Parent == parent.ID {
			children = append(children, c)
		}
	}
	return children
}

// root returns the call's top ancestor, and how far up that is.
func (s *State) root(c *Call) (root *Call, depth int) {
	for ; c.Parent != ""; depth++ {
		c = s.Call(c.Parent)
	}
	return c, depth
}

// OriginOf returns the request on whose behalf a call runs.
func (s *State) OriginOf(c *Call) *Origin {
	if root, _ := s.root(c); root.Origin != nil {
		return root.Origin
	}
	return &s.Turn.Origin
}

// Driver is the key of the message whose holder must ask the model now, or "".
func (s *State) Driver() string {
	if s.Turn == nil {
		return ""
	}
	return s.Turn.Driver
}

// Idle reports whether the session has nothing under way.
func (s *State) Idle() bool { return s.Turn == nil && len(s.Queue) == 0 && len(s.Calls) == 0 }

// Erased reports whether the last record is a tombstone.
func (s *State) Erased() bool { return s.Tombstone != nil && s.Records == 1 }

// Awaited counts the turn's calls that are out with a skill worker. together is true if nothing
// can happen until all of them are back, so that their reports may as well share one record.
func (s *State) Awaited() (n int, together bool) {
	together = true
	for _, c := range s.Calls {
		if root, _ := s.root(c); c.Phase == Sent && root.Origin == nil {
			n++
			together = together && c.Parent == ""
		}
	}
	return n, together
}

// LastAdmitted is the sequence of the lane's last message that the session has taken in,
// or 0 if the stream was made anew, at born, since then.
func (s *State) LastAdmitted(lane Lane, born wire.Instant) uint64 {
	if c := s.Admitted[lane]; c.At >= born {
		return c.Seq
	}
	return 0
}
