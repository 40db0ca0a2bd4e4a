package telemetry

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Delivered reports on a skill worker's go at a call. It implements the executor's Observer.
func (t *Telemetry) Delivered(c *wire.Call, m *skill.Manifest) (traceParent string, done func(o *wire.Outcome, before bool)) {
	if t.metrics == nil && t.tracer == nil {
		return c.TraceParent, func(*wire.Outcome, bool) {}
	}
	began := time.Now()
	if t.metrics != nil {
		t.metrics.running.WithLabelValues(m.Name, m.Version).Inc()
	}
	var run trace.Span
	if traceParent = c.TraceParent; t.tracer != nil {
		_, run = t.tracer.Start(under(callSpan(c)), "run "+m.Name, trace.WithSpanKind(trace.SpanKindConsumer),
			trace.WithAttributes(toolKey.String(m.Name), versionKey.String(m.Version), callKey.String(c.ID)))
		traceParent = format(run.SpanContext())
	}
	return traceParent, func(o *wire.Outcome, before bool) {
		outcome := callOutcome(o)
		if before {
			outcome = repeated
		}
		if t.metrics != nil {
			t.metrics.running.WithLabelValues(m.Name, m.Version).Dec()
			t.metrics.runs.WithLabelValues(m.Name, m.Version, outcome).Inc()
			t.metrics.runTime.WithLabelValues(m.Name, m.Version).Observe(time.Since(began).Seconds())
		}
		if run == nil {
			return
		}
		if o != nil {
			run.SetAttributes(attemptsKey.Int(o.Attempts))
		}
		finish(run, outcome)
	}
}
