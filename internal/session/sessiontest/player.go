package sessiontest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Player drives one session's machine as a lone worker would, a second for each line of a script:
//
//	chat BODY, batch BODY, control BODY   a message
//	say TEXT                              the model answers
//	summarize TEXT                        it answers, and sums up all but the last turn
//	call SKILL [ARGUMENTS]; …             it calls skills
//	fail                                  it cannot be reached
//	ok $CALL [DATA], error $CALL CODE     a skill worker reports an outcome
//	report $CALL OUTCOME                  or any other
//	progress $CALL TEXT, stranded $CALL   or other news
//	alarm $CALL                           the call's timer fires
//	again                                 the last input comes again
//	release                               a second holder gives up the last message
//	serve, canary or drop SKILL VERSION   the catalog changes
//	refuse                                the app runs out of quota
//	history, owed                         print those
//
// $lookup stands for the id of the first call to lookup, $lookup2 for the second, and so on.
type Player struct {
	*Env
	State   *session.State
	Records []*session.Record
	// Append stores a record and returns its sequence. By default it only counts.
	Append func(*session.Record) uint64

	inputs  uint64
	last    session.Input
	carrier string
	// calls holds the ids of all calls by skill.
	calls map[string][]string
	out   strings.Builder
}

// NewPlayer starts a new session.
func NewPlayer() *Player {
	p := &Player{Env: NewEnv(), State: &session.State{}, calls: map[string][]string{}}
	p.Append = func(*session.Record) uint64 { return uint64(len(p.Records)) }
	return p
}

// Play runs a script, and returns the events and commands that came of it. It panics on a line that makes no sense.
func (p *Player) Play(script string) string {
	p.out.Reset()
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			p.Clock = p.Clock.Add(time.Second)
			verb, rest, _ := strings.Cut(p.withIDs(line), " ")
			p.do(verb, rest)
		}
	}
	return p.withNames(p.out.String())
}

func (p *Player) do(verb, rest string) {
	first, more, _ := strings.Cut(rest, " ")
	switch verb {
	case "chat", "batch", "control":
		m := session.Message{Cursor: session.Cursor{Seq: p.inputs + 1, At: p.Clock}, Control: verb == "control", Body: []byte(rest)}
		if verb == "batch" {
			m.Lane = session.BatchLane
		}
		p.take(m)
	case "say", "summarize", "call", "fail":
		p.last = p.answer(verb, rest)
		p.commit(p.State.Driver(), p.last)
	case "ok", "error", "report", "progress", "stranded":
		p.take(p.report(verb, first, more))
	case "alarm":
		p.take(session.Alarm{Call: first, At: cmp.Or(p.State.Call(first), &session.Call{}).Until})
	case "again":
		p.commit(p.carrier, p.last)
	case "release":
		p.commit(p.carrier, session.Release{})
	case "serve":
		p.Stable[first] = more
	case "canary":
		p.Canary[first] = more
	case "drop":
		p.Gone[Version{first, more}] = true
	case "refuse":
		p.Refuse = &event.Error{Code: event.QuotaExceeded, Message: "no tokens are left"}
	case "history":
		p.printHistory()
	case "owed":
		p.printCommands(p.State.Owed(Session, p.carrier))
	default:
		panic("a script cannot " + verb)
	}
}

func (p *Player) answer(verb, rest string) session.Answer {
	a := session.Answer{Question: p.State.Turn.Question(), Message: chat.Message{Role: chat.Assistant}}
	switch verb {
	case "summarize":
		a.Summary = &session.Summary{Through: p.State.Turn.Number - 2, Text: rest}
		fallthrough
	case "say":
		a.Message.Text = rest
	case "fail":
		a.Failure = &event.Error{Code: event.ModelFailed, Message: "the model is away"}
	case "call":
		for call := range strings.SplitSeq(rest, "; ") {
			name, arguments, _ := strings.Cut(call, " ")
			a.Message.Calls = append(a.Message.Calls, chat.Call{Name: name, Arguments: json.RawMessage(cmp.Or(arguments, "{}"))})
		}
	}
	return a
}

func (p *Player) report(verb, id, rest string) session.Report {
	r := session.Report{Call: id, Dispatch: cmp.Or(p.State.Call(id), &session.Call{}).Dispatch, Stranded: verb == "stranded"}
	switch verb {
	case "ok":
		r.Outcome = &wire.Outcome{Result: skill.OK(json.RawMessage(cmp.Or(rest, `{"state":"fine"}`)))}
	case "error":
		r.Outcome = new(wire.Failure(skill.Code(rest), "it failed"))
	case "report":
		if err := json.Unmarshal([]byte(rest), &r.Outcome); err != nil {
			panic(err)
		}
	case "progress":
		r.Progress, r.ProgressAt = rest, p.Clock
	}
	return r
}

func (p *Player) take(in session.Input) {
	p.inputs++
	p.last = in
	p.commit("m"+strconv.FormatUint(p.inputs, 10), in)
}

func (p *Player) commit(carrier string, inputs ...session.Input) {
	p.carrier = carrier
	for more := true; more; inputs = nil {
		step := p.State.Decide(p.Env, carrier, inputs...)
		if step.Record != nil {
			p.Records = append(p.Records, step.Record)
			step.State.Seq = p.Append(step.Record)
			p.printRecord(step.Record)
		}
		p.printCommands(step.Commands)
		p.State, more = step.State, step.More
	}
}

// names yields each call's name in scripts and its id, longer names before their prefixes.
func (p *Player) names(yield func(name, id string) bool) {
	for skill, ids := range p.calls {
		for i, id := range slices.Backward(ids) {
			name := "$" + skill
			if i > 0 {
				name = fmt.Sprint(name, i+1)
			}
			if !yield(name, id) {
				return
			}
		}
	}
}

func (p *Player) withIDs(text string) string {
	for name, id := range p.names {
		text = strings.ReplaceAll(text, name, id)
	}
	return text
}

func (p *Player) withNames(text string) string {
	for name, id := range p.names {
		text = strings.ReplaceAll(text, id, name)
	}
	return text
}
