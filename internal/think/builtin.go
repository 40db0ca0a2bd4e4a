package think

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/internal/workflow"
	"github.com/skillbus/skillbus/skill"
)

var (
	readResult = chat.Tool{
		Name:        wire.ReadResult,
		Description: "Read a tool result that was shortened, one page at a time.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"call":{"type":"string","description":"The call named in the note"},"offset":{"type":"integer","description":"Where to go on from; 0 for the start"}},"required":["call"]}`),
	}
	runPlan = chat.Tool{
		Name:        wire.RunPlan,
		Description: "Run a plan of steps and return the output of each. Steps that do not depend on each other run at once.",
		Schema:      workflow.PlanSchema,
	}
)

// serve answers the calls that need no skill worker.
func (q *question) serve(ctx context.Context, o *offer) {
	calls := q.answer.Message.Calls
	for i, call := range calls[:min(len(calls), session.MaxRoundCalls)] {
		var outcome wire.Outcome
		switch {
		case call.Broken != "":
			continue
		case call.Name == wire.SearchSkills:
			outcome = q.search(ctx, o, gjson.GetBytes(call.Arguments, "query").String())
		case call.Name == wire.ReadResult:
			outcome = q.read(ctx, gjson.GetBytes(call.Arguments, "call").String(), int(gjson.GetBytes(call.Arguments, "offset").Int()))
		default:
			continue
		}
		if q.answer.Served == nil {
			q.answer.Served = map[int]wire.Outcome{}
		}
		q.answer.Served[i] = outcome
	}
}

const searchResults = 5

func (q *question) search(ctx context.Context, o *offer, query string) wire.Outcome {
	var text strings.Builder
	for _, match := range o.shelf.index.Search(ctx, query, o.allow, searchResults) {
		q.answer.Found = append(q.answer.Found, match.Name)
		fmt.Fprintf(&text, "%s: %s\n", match.Name, wire.Prefix(o.tool(match.Name, q.session).Description, 300))
	}
	if text.Len() == 0 {
		return wire.Failure(skill.NotFound, "no tool matches those words")
	}
	return wire.Outcome{Result: skill.Result{Status: skill.StatusOK, Summary: "These tools can now be called:", Data: wire.JSON(text.String())}}
}

// page is short enough never to be shortened itself.
const page = session.MaxShownBytes - 1<<10

func (q *question) read(ctx context.Context, call string, offset int) wire.Outcome {
	text, err := q.wholeResult(ctx, call)
	switch {
	case errors.Is(err, errNoSuchResult):
		return wire.Failure(skill.NotFound, "no result in this conversation has the call %.40q", call)
	case err != nil:
		return wire.Failure(skill.ServiceUnavailable, "the result cannot be read just now")
	case offset < 0 || offset > len(text):
		return wire.Failure(skill.InputInvalid, "offset must be from 0 to %d", len(text))
	}
	for offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	part := wire.Prefix(text[offset:], page)
	summary := fmt.Sprintf("Bytes %d to %d of %d.", offset, offset+len(part), len(text))
	if end := offset + len(part); end < len(text) {
		summary += fmt.Sprintf(" The next offset is %d.", end)
	}
	return wire.Outcome{Result: skill.Result{Status: skill.StatusOK, Summary: summary, Data: wire.JSON(part)}}
}

var errNoSuchResult = errors.New("no such result")

// wholeResult finds a result of a remembered turn in the journal, which keeps it in full.
func (q *question) wholeResult(ctx context.Context, call string) (string, error) {
	turns := append(slices.Clip(q.state.History), q.state.Turn.Past)
	i := slices.IndexFunc(turns, func(p session.Past) bool {
		return call != "" && slices.ContainsFunc(p.Messages, func(m chat.Message) bool { return m.CallID == call })
	})
	if i < 0 {
		return "", errNoSuchResult
	}
	for entry, err := range (store.Journal{Bus: q.bus}).Entries(ctx, q.session, turns[i].After) {
		if err != nil {
			return "", err
		}
		for _, f := range entry.Facts {
			ch := f.Changed
			if ch == nil || ch.Phase != session.Done || !session.KnownAs(ch.Call, call) {
				continue
			}
			data := ch.Outcome.Data
			if ch.Outcome.Object != "" {
				data, err = q.bus.GetObject(ctx, q.session, ch.Outcome.Object)
			}
			return session.Text(data) + ch.Outcome.Message, err
		}
	}
	return "", errNoSuchResult
}
