package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
)

// provider is the conventions' name for the API that every model is asked through.
const provider = "openai"

// Worker is what telemetry needs of an agent worker.
type Worker struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
	Config  *config.Config
	// Unavailable tells of each model whether it is down or throttling.
	Unavailable func() map[string]bool
}

// Agent reports on an agent worker. Turns and calls are read from the records that the worker
// stores, so each is reported once, by whichever worker ends it.
type Agent struct {
	*Telemetry
	worker Worker
	debug  bool
}

// Agent may be called once.
func (t *Telemetry) Agent(w Worker) *Agent {
	if t.registry != nil {
		t.registry.MustRegister(fleet{w})
	}
	return &Agent{Telemetry: t, worker: w, debug: w.Bus.Log.Enabled(context.Background(), slog.LevelDebug)}
}

// step is a record, and the session as it was before.
type step struct {
	*Agent
	id     wire.Session
	before *session.State
	record *session.Record
}

// Appended hears of a record that the worker has stored, and the calls that end in it.
func (a *Agent) Appended(id wire.Session, before *session.State, r *session.Record, endings []stats.Ending) {
	s := step{a, id, before, r}
	if a.metrics != nil || a.tracer != nil || a.debug {
		s.accepted()
	}
	for i := range endings {
		s.called(&endings[i])
	}
	if a.tracer != nil {
		s.waited(endings)
	}
	if r.Type == event.Reply {
		s.replied()
	}
}

// quiet reports whether nobody wants to hear of an outcome.
func (a *Agent) quiet(outcome string) bool {
	return a.metrics == nil && a.tracer == nil && !a.debug && !failed(outcome)
}

// note logs a failure, or at debug level anything.
func (s step) note(failure bool, message string, o *session.Origin, attributes ...any) {
	level := slog.LevelDebug
	if failure {
		level = slog.LevelWarn
	}
	s.worker.Bus.Log.Log(context.Background(), level, message, append(About(s.id, o.ID, o.TraceParent), attributes...)...)
}

// About gives the ids for a log line about a request.
func About(s wire.Session, request, traceParent string) []any {
	return []any{"trace_id", traceID(traceParent), "app", s.App, "session", s.ID, "request", request}
}

func (s step) accepted() {
	var stored *session.Cursor
	for i := range s.record.Facts {
		f := &s.record.Facts[i]
		if stored = cmp.Or(f.Admitted, stored); f.Queued == nil || stored == nil {
			continue
		}
		o, queue := &f.Queued.Origin, "inbox"
		if o.Batch {
			queue = "batch"
		}
		if s.debug {
			s.note(false, "accepted a request", o)
		}
		if s.metrics != nil {
			s.metrics.inboxTime.WithLabelValues(queue).Observe(between(stored.At, s.record.At))
		}
		if s.tracer != nil {
			s.emit(span{name: "queue " + queue, kind: trace.SpanKindConsumer, parent: turnSpan(o.TraceParent, s.id, o.ID), from: stored.At, to: s.record.At})
		}
	}
}

func (s step) called(e *stats.Ending) {
	c, outcome := e.Call, callOutcome(e.Outcome)
	if s.quiet(outcome) {
		return
	}
	if failed(outcome) || s.debug {
		message := "a call ended"
		if failed(outcome) {
			message = "a call failed"
		}
		s.note(failed(outcome), message, s.before.OriginOf(c), "call", c.ID, "skill", catalog.Ref(c.Skill, c.Version),
			"outcome", outcome, "seconds", e.Took.Seconds())
	}
	if s.metrics != nil {
		s.metrics.calls.WithLabelValues(c.Skill, c.Version, outcome).Inc()
		s.metrics.callTime.WithLabelValues(c.Skill, c.Version).Observe(e.Took.Seconds())
	}
	if s.tracer != nil {
		s.phase(c, c.Since.Add(e.Took), outcome)
	}
}

// waited traces the phases that end in the record without ending their call.
func (s step) waited(endings []stats.Ending) {
	var seen []*session.Call
	for i := range endings {
		seen = append(seen, endings[i].Call)
	}
	for i := range s.record.Facts {
		change := s.record.Facts[i].Changed
		if change == nil {
			continue
		}
		c := s.before.Call(change.Call)
		if c == nil || slices.Contains(seen, c) {
			continue
		}
		seen = append(seen, c)
		switch {
		case c.Phase == session.Approving && change.Outcome != nil:
			s.phase(c, s.record.At, callOutcome(change.Outcome))
		case c.Phase == session.Sent && change.Phase == session.Pending:
			s.phase(c, s.record.At, pending)
		default:
			s.phase(c, s.record.At, ok)
		}
	}
}

// phase emits the span of what a call has been waiting for.
func (s step) phase(c *session.Call, until wire.Instant, outcome string) {
	o := s.before.OriginOf(c)
	p := span{parent: turnSpan(o.TraceParent, s.id, o.ID), from: c.Since, to: until, outcome: outcome}
	attributes := []attribute.KeyValue{toolKey.String(c.Skill), callKey.String(c.ID), versionKey.String(c.Version)}
	switch c.Phase {
	case session.Sent:
		p.name, p.self = "execute_tool "+c.Skill, callSpan(&wire.Call{ID: c.ID, Dispatch: c.Dispatch, TraceParent: o.TraceParent})
		attributes = append(attributes, operationKey.String("execute_tool"))
	case session.Stepping:
		p.name = "invoke_workflow " + c.Skill
		attributes = append(attributes, operationKey.String("invoke_workflow"))
	case session.Approving:
		p.name = "await_approval " + c.Skill
	case session.Pending:
		p.name = "await_completion " + c.Skill
	default:
		return
	}
	s.emit(p, attributes...)
}

func (s step) replied() {
	reply, outcome := &s.record.Event, turnOutcome(&s.record.Event)
	if s.quiet(outcome) {
		return
	}
	r, started := s.request()
	if r == nil { // it was rejected, so its agent may be any text and its traceparent is not stored
		if s.metrics != nil {
			s.metrics.turns.WithLabelValues("", string(reply.Status), outcome).Inc()
		}
		s.note(false, "rejected a request", &session.Origin{ID: reply.Request}, "outcome", outcome)
		return
	}
	agent := cmp.Or(r.Agent, config.Default)
	if failed(outcome) || s.debug {
		message := "a turn ended"
		if failed(outcome) {
			message = "a turn failed"
		}
		s.note(failed(outcome), message, &r.Origin, "agent", agent, "outcome", outcome, "seconds", between(started, s.record.At))
	}
	if s.metrics != nil {
		s.metrics.turns.WithLabelValues(agent, string(reply.Status), outcome).Inc()
		s.metrics.turnTime.WithLabelValues(agent).Observe(between(started, s.record.At))
	}
	if s.tracer != nil {
		s.emit(span{name: "invoke_agent " + agent, parent: s.causeOf(r), self: turnSpan(r.TraceParent, s.id, r.ID),
			from: started, to: s.record.At, outcome: outcome},
			operationKey.String("invoke_agent"), providerKey.String(provider), agentKey.String(agent),
			appKey.String(s.id.App), conversationKey.String(s.id.ID), requestKey.String(r.ID),
			inputTokensKey.Int(reply.Usage.PromptTokens), outputTokensKey.Int(reply.Usage.CompletionTokens))
	}
}

// request finds what the record replies to, and when its turn started.
func (s step) request() (*session.Request, wire.Instant) {
	id := s.record.Request
	if t := s.before.Turn; t != nil && t.ID == id {
		return &t.Request, t.Started
	}
	if i := slices.IndexFunc(s.before.Queue, func(r session.Request) bool { return r.ID == id }); i >= 0 {
		return &s.before.Queue[i], s.record.At
	}
	if c := s.before.Call(id); c != nil && c.Origin != nil { // a task that ends and is answered in one record
		r := &session.Request{Origin: *c.Origin, Task: &session.TaskEnd{Parent: c.Origin.ID}}
		r.ID = id
		return r, s.record.At
	}
	return nil, 0
}

// causeOf returns the parent of a turn's span: the turn that started its task, the caller's span, or none.
func (s step) causeOf(r *session.Request) trace.SpanContext {
	if r.Task != nil {
		return turnSpan(r.TraceParent, s.id, r.Task.Parent)
	}
	if caller := parse(r.TraceParent); caller.SpanID() != nobody(caller.TraceID()) {
		return caller
	}
	return trace.SpanContext{}
}
