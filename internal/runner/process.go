package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/skill"
)

// process is a warm child that takes a line for each call and answers in lines.
type process struct {
	*child
	program  *program
	messages chan message // closed when its output ends
	readErr  error        // set before that
	expiry   *time.Timer  // the pool's
}

// message is one line of a process's output: progress, a checkpoint or the envelope.
type message struct {
	skill.Result
	Progress   json.RawMessage `json:"progress"`
	Checkpoint json.RawMessage `json:"checkpoint"`
	// CallID is optional. It keeps a late line from being taken for another call's.
	CallID string `json:"call_id"`
}

// ending is what became of a process during a call.
type ending int

const (
	answered  ending = iota // and is ready for the next
	broken                  // interrupted, or flooding
	crashed                 // after it may have read the call
	untouched               // it ended, and never read the call
)

func startProcess(ctx context.Context, p *program) (*process, error) {
	c, err := p.start(ctx)
	if err != nil {
		return nil, err
	}
	proc := &process{child: c, program: p, messages: make(chan message)}
	go proc.read()
	return proc, nil
}

func (p *process) read() {
	defer close(p.messages)
	p.readErr = p.program.readMessages(p.Stdout, func(line []byte) bool {
		m, ok := parseMessage(line)
		if ok {
			select {
			case p.messages <- m:
			case <-p.stopped:
			}
		}
		return ok
	})
}

var envelopeStart = regexp.MustCompile(`^\{\s*"status"\s*:\s*"(ok|error|pending)"`)

// parseMessage declines JSON with other fields, such as a printed response from some API.
func parseMessage(line []byte) (m message, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&m); err != nil {
		_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
		malformed := envelopeStart.Match(line) && (wrongType || !json.Valid(line))
		return message{Result: skill.Failure(skill.OutputInvalid, "the result is no valid envelope: %v", err)}, malformed
	}
	switch m.Status {
	case skill.StatusOK, skill.StatusError, skill.StatusPending:
		return m, true
	case "":
		return m, m.Progress != nil || m.Checkpoint != nil
	}
	return m, false
}

// stale reports whether an idle process has ended, or has spoken out of turn.
func (p *process) stale() bool {
	select {
	case <-p.messages:
		return true
	default:
		return false
	}
}

// serve has the process make one call. Only answered and broken come with a result.
func (p *process) serve(ctx context.Context, call *skill.Call) (skill.Result, ending) {
	keep := context.AfterFunc(ctx, p.stop) // which also ends a write that nobody reads
	defer keep()
	written, _ := p.Stdin.Write(inputLine(call)) // if this fails, its output is about to end

	for m := range p.messages {
		switch {
		case ctx.Err() != nil:
			return interrupted(ctx), broken
		case m.CallID != "" && m.CallID != call.Context.CallID:
		case m.Status == "":
			p.report(m, call)
		case keep():
			return p.program.accept(m.Result), answered
		default:
			return p.program.accept(m.Result), broken
		}
	}
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx), broken
	case errors.Is(p.readErr, errTooLarge):
		return tooLarge, broken
	case p.ended() && p.Unread() == written:
		return skill.Result{}, untouched
	}
	return skill.Result{}, crashed
}

func (p *process) report(m message, call *skill.Call) {
	vars := p.program.vars
	if m.Checkpoint != nil {
		if err := call.Checkpoint(m.Checkpoint); err != nil {
			p.program.logOf(call).Warn("a checkpoint was not stored", "cause", vars.loggable(err))
		}
	}
	if m.Progress != nil {
		call.Progress(vars.hide(gjson.ParseBytes(m.Progress).String(), maxMessageBytes))
	}
}
