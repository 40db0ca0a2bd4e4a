package telemetry

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/skillbus/skillbus/internal/wire"
)

// A turn moves between workers and outlives them, so the ids of its spans are not drawn but
// derived, from the traceparent and the names that the journal holds.

const traceParentHeader = "traceparent"

// TraceParent returns the traceparent to store with a request: the caller's, or one that starts a
// trace. Skills thus get a trace id even with tracing off.
func (t *Telemetry) TraceParent(header nats.Header) string {
	for name, values := range header { // NATS headers keep their letter case
		if strings.EqualFold(name, traceParentHeader) {
			if caller := parse(values[0]); caller.IsValid() {
				return format(caller)
			}
		}
	}
	id, flags := newTraceID(), trace.FlagsSampled
	if t.tracer != nil { // the sampler speaks only through a span; this one never ends, so it is not exported
		_, trial := t.tracer.Start(context.Background(), "")
		id, flags = trial.SpanContext().TraceID(), trial.SpanContext().TraceFlags()
	}
	return format(trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: nobody(id), TraceFlags: flags}))
}

// nobody stands for the caller's span in a trace that skillbus started.
func nobody(id trace.TraceID) (none trace.SpanID) {
	binary.BigEndian.PutUint64(none[:], ^binary.BigEndian.Uint64(id[:]))
	return none
}

func parse(traceParent string) trace.SpanContext {
	carrier := propagation.MapCarrier{traceParentHeader: traceParent}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

func format(c trace.SpanContext) string {
	return "00-" + c.TraceID().String() + "-" + c.SpanID().String() + "-" + c.TraceFlags().String()
}

// traceID is that of a stored traceparent, for a log line.
func traceID(traceParent string) string {
	_, rest, _ := strings.Cut(traceParent, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

func derive(caller trace.SpanContext, names ...string) trace.SpanContext {
	sum := sha256.Sum256([]byte(format(caller) + " " + strings.Join(names, " ")))
	return caller.WithSpanID(trace.SpanID(sum[:8]))
}

func turnSpan(traceParent string, s wire.Session, request string) trace.SpanContext {
	return derive(parse(traceParent), "turn", s.App, s.ID, request)
}

func callSpan(c *wire.Call) trace.SpanContext { return derive(parse(c.TraceParent), "call", c.Key()) }

// chosenKey holds the [trace.SpanContext] whose ids a span is to have.
type chosenKey struct{}

// ids gives a span the ids chosen for it, or else random ones.
type ids struct{}

func (g ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	id := newTraceID()
	if chosen, _ := ctx.Value(chosenKey{}).(trace.SpanContext); chosen.IsValid() {
		id = chosen.TraceID()
	}
	return id, g.NewSpanID(ctx, id)
}

func (ids) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	if chosen, _ := ctx.Value(chosenKey{}).(trace.SpanContext); chosen.IsValid() {
		return chosen.SpanID()
	}
	binary.BigEndian.PutUint64(id[:], rand.Uint64())
	return id
}

func newTraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}
