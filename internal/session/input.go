package session

import (
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Limits of one session.
const (
	MaxQueued      = 1000     // requests waiting their turn
	MaxQueuedBytes = 16 << 20 // of their messages and arguments
	MaxRoundCalls  = 64       // calls in one answer of the model
	MaxOpenCalls   = 1024     // tasks and children included
	MaxCallDepth   = 8        // children of children
	MaxValuesBytes = 64 << 10 // of next_context values kept
)

// Input is something that happened to a session. Any input may come late or twice.
type Input interface{ decide(*decision) }

// Message is a request or a control message, as its stream stored it.
type Message struct {
	Cursor
	// Born is when that stream was made.
	Born        wire.Instant
	Control     bool
	Body        []byte
	TraceParent string
}

// Report is news of a call from a skill worker.
type Report wire.Report

// Alarm is a timer that has fired.
type Alarm wire.Timer

// Release comes from a holder that is about to acknowledge a message which carried the last
// record, though another holder wrote that. The other may mean to go on using the message,
// and the record that a Release makes is what tells it not to. If the session can go further, it
// does that instead, which tells the other as much.
type Release struct{}

func (Release) decide(d *decision) {
	awaited, _ := d.Awaited()
	d.releasing = awaited > 0 && d.Carrier == d.record.Carrier
}

// Answer is what came of asking the model.
type Answer struct {
	Question Question
	// Message holds, after a failure or a cancel, the text so far.
	Message chat.Message
	Failure *event.Error
	// Data is the text as checked against the agent's output schema.
	Data    []byte
	Model   string
	Usage   event.Usage
	Offered []string
	// Served holds the outcomes of the calls that the worker answered itself, by index,
	// and Found the skills that they came upon.
	Served  map[int]wire.Outcome
	Found   []string
	Summary *Summary
}

// Env is what a decision knows beside the state. It must not change while the decision is made.
type Env interface {
	Session() wire.Session
	Now() wire.Instant
	// Token returns a string that is unique to this decision.
	Token() string
	Agent(name string) (Agent, error)
	// Route returns the version of a skill that serves this session, or with stable the one that
	// is no canary. It returns nil if none may be called.
	Route(name string, stable bool) (m *skill.Manifest, canary bool)
	// Manifest returns one version of a skill, or nil.
	Manifest(name, version string) *skill.Manifest
	// Refusal says why new requests cannot be taken now, or returns nil.
	Refusal() *event.Error
}

// Agent is what the machine needs of an agent's settings.
type Agent struct {
	MaxRounds int
	Planner   bool
	Skills    interface{ Allows(*skill.Manifest) bool }
}
