package think

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Step runs a workflow's prompt step on the models of the call's agent, with no history and no tools.
func (t *Thinker) Step(ctx context.Context, call *wire.Call) wire.Outcome {
	a, err := t.agent(call.Session.App, call.Agent)
	if err != nil {
		return wire.Failure(skill.Forbidden, "%v", err)
	}
	if refusal := t.overspent(ctx, call.Session.App); refusal != nil {
		return wire.Failure(skill.QuotaExceeded, "%s", refusal.Message)
	}
	request := a.request(call.Batch)
	request.Messages = []chat.Message{{Role: chat.User, Text: gjson.GetBytes(call.Arguments, "prompt").Str}}
	answer, err := t.complete(ctx, call.Session.App, a, request)
	outcome := wire.Outcome{Result: skill.OK(wire.JSON(answer.Message.Text))}
	if err != nil {
		outcome = wire.Failure(skill.ServiceUnavailable, "%v", err)
	} else if len(outcome.Data) > wire.MaxInlineData {
		outcome = wire.Failure(skill.OutputInvalid, "the model's answer is over %d KB", wire.MaxInlineData>>10)
	}
	outcome.Usage = answer.Usage
	return outcome
}
