package session

import (
	"encoding/json"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
)

// Format is the version of the stored form of records and states. A worker refuses a higher one.
const Format = 1

// Internal is the type of a record that holds no public event.
const Internal event.Type = "step"

// Record is one message of a session's journal: at most one public event, and the facts that
// change the state. A record is stored whole or not at all, so a session can go on from any of them.
type Record struct {
	event.Event
	Format int          `json:"format"`
	At     wire.Instant `json:"at"`
	// Index counts the session's earlier records. Prev and PrevToken are those of the last of them:
	// a sequence alone would also fit a state that came from another journal.
	Index     int    `json:"index,omitempty"`
	Prev      uint64 `json:"prev,omitempty"`
	PrevToken string `json:"prev_token,omitempty"`
	// Reborn is set on the first record after a tombstone.
	Reborn bool `json:"reborn,omitempty"`
	// From says where a replay may begin: with the session's first record after this sequence.
	From uint64 `json:"from,omitempty"`
	// Carrier is the key of the message that the writer held.
	Carrier string `json:"carrier,omitempty"`
	// Token is unique to the record.
	Token string `json:"token,omitempty"`
	Facts []Fact `json:"facts,omitempty"`
	// Object names the stored copy of a record that is too large for a message. Facts is then empty.
	Object string `json:"object,omitempty"`
}

// Fact is one change of state. Exactly one field is set.
type Fact struct {
	// Admitted moves a lane's cursor.
	Admitted *Cursor `json:"admitted,omitempty"`
	// Queued adds a request to the queue.
	Queued *Request `json:"queued,omitempty"`
	// Started makes the head of the queue the turn.
	Started bool `json:"started,omitempty"`
	// Asking makes the carrier's holder ask the model.
	Asking     bool      `json:"asking,omitempty"`
	Summarized *Summary  `json:"summarized,omitempty"`
	Answered   *Answered `json:"answered,omitempty"`
	// RoundEnded turns the round's outcomes into messages for the model.
	RoundEnded bool `json:"round_ended,omitempty"`
	// Cancelled marks a queued or running request.
	Cancelled string `json:"cancelled,omitempty"`
	// Replied ends the request that the record's reply event names.
	Replied bool `json:"replied,omitempty"`

	Opened  *Opened `json:"opened,omitempty"`
	Changed *Change `json:"changed,omitempty"`
	// These name a call that is approved, becomes a task, is told to stop, or is a task that has ended.
	Approved  string `json:"approved,omitempty"`
	Detached  string `json:"detached,omitempty"`
	Stopped   string `json:"stopped,omitempty"`
	TaskEnded string `json:"task_ended,omitempty"`
	// Refused names a call whose approval was answered by someone who may not.
	Refused string `json:"refused,omitempty"`
	// Completed holds a result that came from outside before the call was known to be pending.
	Completed  *Change     `json:"completed,omitempty"`
	Progressed *Progressed `json:"progressed,omitempty"`
	HandedOff  *Handoff    `json:"handed_off,omitempty"`
	Settled    *Settled    `json:"settled,omitempty"`

	// Released changes nothing. See [Release].
	Released   bool        `json:"released,omitempty"`
	Feedback   *Feedback   `json:"feedback,omitempty"`
	Erasing    bool        `json:"erasing,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
}

// Summary replaces the turns up to and including the number Through.
type Summary struct {
	Through int    `json:"through"`
	Text    string `json:"text"`
}

// Answered is a model's answer. Its calls follow as Opened facts, and a final text is the reply's.
type Answered struct {
	Model   string      `json:"model,omitempty"`
	Usage   event.Usage `json:"usage,omitzero"`
	Offered []string    `json:"offered,omitempty"`
	Found   []string    `json:"found,omitempty"`
	// Calling is set if the answer opens a round. Text and Echo go with its calls.
	Calling bool       `json:"calling,omitempty"`
	Text    string     `json:"text,omitempty"`
	Echo    *chat.Echo `json:"echo,omitempty"`
}

// Opened is a new call.
type Opened struct {
	ID        string          `json:"id"`
	Skill     string          `json:"skill"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Extra must go back to the model with the call.
	Extra json.RawMessage `json:"extra,omitempty"`

	Parent string `json:"parent,omitempty"`
	Role   Role   `json:"role,omitempty"`
	// Step is the id of the workflow step that a child belongs to.
	Step string `json:"step,omitempty"`
}

// Change puts a call in a phase. Its other fields replace the call's where they are set.
type Change struct {
	Call      string          `json:"call"`
	Phase     Phase           `json:"phase,omitempty"`
	Until     wire.Instant    `json:"until,omitempty"`
	Version   string          `json:"version,omitempty"`
	Terms     Terms           `json:"terms,omitzero"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Injected  json.RawMessage `json:"injected,omitempty"`
	Approvers []string        `json:"approvers,omitempty"`
	Plan      *Plan           `json:"plan,omitempty"`
	Outcome   *wire.Outcome   `json:"outcome,omitempty"`
	Reply     string          `json:"reply,omitempty"`
}

// Progressed notes the time of a call's latest progress report.
type Progressed struct {
	Call string       `json:"call"`
	At   wire.Instant `json:"at"`
}

// Settled is how a pending once_per call ended. Call holds enough to find its claim and its mark.
type Settled struct {
	Call    wire.Call    `json:"call"`
	Outcome wire.Outcome `json:"outcome"`
}

// Feedback rates the reply that follows the sequence After.
type Feedback struct {
	Request string  `json:"request"`
	Score   float64 `json:"score"`
	Reason  string  `json:"reason,omitempty"`
	After   uint64  `json:"after,omitempty"`
}

// Checkpoint is a whole state, from which a replay can begin. It is the only fact of its record.
// To keep each message once, it leaves the history out unless Whole is set: records point at a
// checkpoint old enough for the replay to pass every turn that is still remembered.
type Checkpoint struct {
	State State `json:"state"`
	Whole bool  `json:"whole,omitempty"`
}
