package telemetry

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/trace"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Think reports on a turn's question to the model, which ask puts.
func (a *Agent) Think(ctx context.Context, id wire.Session, s *session.State,
	ask func(context.Context, wire.Session, *session.State) *session.Answer) *session.Answer {
	if a.metrics == nil && a.tracer == nil {
		return ask(ctx, id, s)
	}
	q := a.question(id, s.Turn.Agent)
	defer q.close()
	answer, outcome := ask(ctx, id, s), ok
	if answer.Failure != nil {
		outcome = known(answer.Failure.Code)
	}
	if a.tracer != nil {
		q.parent = turnSpan(s.Turn.TraceParent, id, s.Turn.ID)
	}
	q.model = cmp.Or(answer.Model, q.first)
	q.answered(ctx, outcome, answer.Usage)
	return answer
}

// Step is Think for a workflow's prompt step.
func (a *Agent) Step(ctx context.Context, c *wire.Call, ask func(context.Context, *wire.Call) wire.Outcome) wire.Outcome {
	if a.metrics == nil && a.tracer == nil {
		return ask(ctx, c)
	}
	q := a.question(c.Session, c.Agent)
	defer q.close()
	result := ask(ctx, c)
	outcome := callOutcome(&result)
	if result.Code == skill.ServiceUnavailable {
		outcome = event.ModelFailed
	}
	q.parent = callSpan(c)
	q.answered(ctx, outcome, result.Usage)
	return result
}

type question struct {
	*Agent
	id wire.Session
	// first is the model that is asked first, and model the one that answered.
	first, model string
	asked        wire.Instant
	parent       trace.SpanContext
}

func (a *Agent) question(id wire.Session, agent string) *question {
	q := &question{Agent: a, id: id, asked: wire.Now()}
	if models := a.worker.Config.Agents[cmp.Or(agent, config.Default)].Models; len(models) > 0 {
		q.first, q.model = models[0], models[0]
	}
	if a.metrics != nil {
		a.metrics.asking.WithLabelValues(q.first).Inc()
	}
	return q
}

func (q *question) close() {
	if q.metrics != nil {
		q.metrics.asking.WithLabelValues(q.first).Dec()
	}
}

func (q *question) answered(ctx context.Context, outcome string, usage event.Usage) {
	if outcome != ok && ctx.Err() != nil {
		outcome = cancelled
	}
	now := wire.Now()
	if m := q.metrics; m != nil {
		m.questions.WithLabelValues(q.model, outcome).Inc()
		m.questionTime.WithLabelValues(q.model).Observe(between(q.asked, now))
		m.tokens.WithLabelValues(q.model, "input").Add(float64(max(usage.PromptTokens, 0))) // a counter panics below 0
		m.tokens.WithLabelValues(q.model, "output").Add(float64(max(usage.CompletionTokens, 0)))
	}
	if q.tracer != nil {
		name := q.worker.Config.Models[q.model].Model
		q.emit(span{name: "chat " + name, kind: trace.SpanKindClient, parent: q.parent, from: q.asked, to: now, outcome: outcome},
			operationKey.String("chat"), providerKey.String(provider), modelKey.String(name), conversationKey.String(q.id.ID),
			inputTokensKey.Int(usage.PromptTokens), outputTokensKey.Int(usage.CompletionTokens))
	}
}
