package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Story is all that happened in a session.
type Story struct {
	Place
	// Seq is that of the last record read. A watch goes on from it.
	Seq uint64 `json:"seq"`
	// TurnCount counts the turns ever started. Turns may hold only the last of them.
	TurnCount int     `json:"turn_count"`
	Turns     []*Turn `json:"turns"`
	// Tasks holds the open ones, even if their turn is left out.
	Tasks []Task `json:"tasks"`
	// Unread holds the first requests that are stored and that no agent worker has taken in.
	Unread       []*Turn `json:"unread"`
	Erasing      bool    `json:"erasing,omitempty"`
	AgentWorkers int     `json:"agent_workers"`
}

// The statuses of a turn that has no reply.
const (
	Unread  event.Status = "unread"
	Queued  event.Status = "queued"
	Running event.Status = "running"
)

// Turn is one request and what came of it.
type Turn struct {
	// Number is 0 for a request that has not started, or never did.
	Number  int          `json:"number,omitempty"`
	Request string       `json:"request"`
	Status  event.Status `json:"status"`
	Agent   string       `json:"agent,omitempty"`
	User    string       `json:"user,omitempty"`
	Batch   bool         `json:"batch,omitempty"`
	Message string       `json:"message,omitempty"`
	// Skill is set for a direct call, and with Parent for the turn that reports a task.
	Skill  string `json:"skill,omitempty"`
	Parent string `json:"parent,omitempty"`

	Accepted time.Time `json:"accepted"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	Rounds   []*Round  `json:"rounds,omitempty"`
	Waiting  []Wait    `json:"waiting,omitempty"`

	Answer     string          `json:"answer,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`
	DataObject string          `json:"data_object,omitempty"`
	Error      *event.Error    `json:"error,omitempty"`
	Usage      event.Usage     `json:"usage,omitzero"`
	Feedback   []Feedback      `json:"feedback,omitempty"`

	// stored is where an unread request lies.
	stored session.Cursor
}

// Round is one answer of the model and the calls that it made. A direct call's round has only Calls.
type Round struct {
	Model    string      `json:"model,omitempty"`
	Usage    event.Usage `json:"usage,omitzero"`
	Offered  []string    `json:"offered,omitempty"`
	Asked    time.Time   `json:"asked,omitzero"`
	Answered time.Time   `json:"answered,omitzero"`
	// Text is what the model said beside its calls.
	Text  string  `json:"text,omitempty"`
	Calls []*Call `json:"calls,omitempty"`
}

// Call is one skill call.
type Call struct {
	ID        string          `json:"id"`
	Skill     string          `json:"skill"`
	Version   string          `json:"version,omitempty"`
	Role      session.Role    `json:"role,omitempty"`
	Step      string          `json:"step,omitempty"`
	Task      bool            `json:"task,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Opened    time.Time       `json:"opened"`
	// Sent is when it last went to its skill, after any approval.
	Sent     time.Time     `json:"sent,omitzero"`
	Ended    time.Time     `json:"ended,omitzero"`
	Verdicts []Verdict     `json:"verdicts,omitempty"`
	Progress string        `json:"progress,omitempty"`
	Result   *wire.Outcome `json:"result,omitempty"`
	Children []*Call       `json:"children,omitempty"`
}

// Verdict is someone's answer to an approval.
type Verdict struct {
	// Outcome is approved, denied, or refused if the answer did not count.
	Outcome string    `json:"outcome"`
	By      string    `json:"by,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	At      time.Time `json:"at"`
}

// VerdictOf reads an approval_resolved or approval_refused event.
func VerdictOf(e *event.Event, at time.Time) Verdict {
	v := Verdict{Outcome: "refused", By: e.By.Key(), Reason: e.Text, At: at}
	if e.Approved != nil && *e.Approved {
		v.Outcome = "approved"
	} else if e.Approved != nil {
		v.Outcome = "denied"
	}
	return v
}

// Feedback is a rating of a reply.
type Feedback struct {
	Score  float64 `json:"score"`
	Reason string  `json:"reason,omitempty"`
}

// Story tells a session's last requests and all that are unfinished, or with last 0 all of them.
func (in Inspector) Story(ctx context.Context, s wire.Session, last int) (*Story, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	read := func() (*fold, error) {
		if last > 0 {
			return in.tail(ctx, s, last)
		}
		return in.whole(ctx, s)
	}
	f, err := read()
	if err != nil {
		return nil, err
	}
	unread, err := in.unread(ctx, s, f.state)
	if err != nil {
		return nil, err
	}
	// A request that a worker took in between those two reads is in neither.
	switch latest, err := in.Bus.Journal.Last(ctx, bus.Journal.Of(s)); {
	case bus.Missing(err):
	case err != nil:
		return nil, err
	case latest.Sequence != f.state.Seq:
		if f, err = read(); err != nil {
			return nil, err
		}
		unread = slices.DeleteFunc(unread, func(t *Turn) bool { return t.stored.Seq <= f.state.LastAdmitted(t.stored.Lane, t.stored.At) })
	}
	if !f.exists() && len(unread) == 0 {
		return nil, fmt.Errorf("%w: %s %s", ErrNoSession, s.App, s.ID)
	}
	story := &Story{Place: placeOf(s), Seq: f.state.Seq, TurnCount: f.state.Turns, Turns: f.lastTurns(last), Unread: unread,
		Erasing: f.state.Erasing, AgentWorkers: len(f.view.Agents)}
	if story.Tasks, err = in.tasksOf(ctx, s, f); err != nil {
		return nil, err
	}
	return story, nil
}
