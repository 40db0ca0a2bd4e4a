package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/skillbus/skillbus/internal/wire"
)

// The attributes of OpenTelemetry's conventions. Its Go packages no longer have those for GenAI.
const (
	operationKey    = attribute.Key("gen_ai.operation.name")
	providerKey     = attribute.Key("gen_ai.provider.name")
	agentKey        = attribute.Key("gen_ai.agent.name")
	conversationKey = attribute.Key("gen_ai.conversation.id")
	modelKey        = attribute.Key("gen_ai.request.model")
	inputTokensKey  = attribute.Key("gen_ai.usage.input_tokens")
	outputTokensKey = attribute.Key("gen_ai.usage.output_tokens")
	toolKey         = attribute.Key("gen_ai.tool.name")
	callKey         = attribute.Key("gen_ai.tool.call.id")
	errorKey        = attribute.Key("error.type")
)

// The attributes of skillbus's own.
const (
	appKey      = attribute.Key("skillbus.app")
	requestKey  = attribute.Key("skillbus.request.id")
	versionKey  = attribute.Key("skillbus.skill.version")
	outcomeKey  = attribute.Key("skillbus.outcome")
	attemptsKey = attribute.Key("skillbus.attempts")
)

// startTracing reads the standard OTEL_* variables. With no endpoint it leaves tracing off.
func (t *Telemetry) startTracing(ctx context.Context, o Options) error {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	is := func(name, value string) bool { return strings.EqualFold(os.Getenv(name), value) }
	if setting("ENDPOINT") == "" || is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
		return nil
	}
	if strings.EqualFold(setting("PROTOCOL"), "grpc") {
		t.log.Warn("tracing is off: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, and the endpoint to the collector's HTTP port")
		return nil
	}
	if err := cmp.Or(checkCollector("OTEL_EXPORTER_OTLP_"), checkCollector("OTEL_EXPORTER_OTLP_TRACES_")); err != nil {
		t.log.Warn("tracing is off: " + err.Error())
		return nil
	}
	otlp, err := otlptracehttp.New(ctx)
	if err != nil {
		return fmt.Errorf("export traces: %w", err)
	}
	program, err := resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(attribute.String("service.name", "skillbus-"+o.Service), attribute.String("service.version", o.Version)),
		resource.WithFromEnv())
	if err != nil {
		return fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t.provider = sdk.NewTracerProvider(sdk.WithBatcher(&exporter{SpanExporter: otlp, log: t.log}),
		sdk.WithResource(program), sdk.WithIDGenerator(ids{}))
	t.tracer = t.provider.Tracer("github.com/skillbus/skillbus")
	return nil
}

// checkCollector looks at the variables that can hold a secret, since the library prints one that it cannot parse.
func checkCollector(prefix string) error {
	if endpoint := strings.TrimSpace(os.Getenv(prefix + "ENDPOINT")); endpoint != "" {
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return fmt.Errorf("%sENDPOINT must be a URL such as http://collector:4318", prefix)
		}
	}
	for header := range strings.SplitSeq(os.Getenv(prefix+"HEADERS"), ",") {
		if _, err := url.PathUnescape(header); err != nil || !headerForm.MatchString(header) {
			return fmt.Errorf("%sHEADERS must be like name=value,name=value, with each value percent-encoded", prefix)
		}
	}
	return nil
}

var headerForm = regexp.MustCompile(`^\s*([\w!#$%&'*+.^|~-]+\s*=|$)`)

// exporter logs a collector's outage once, where the library would print each failure as plain text.
type exporter struct {
	sdk.SpanExporter
	log     *slog.Logger
	failing atomic.Bool
}

func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	switch failed := e.failing.Swap(err != nil); {
	case err != nil && !failed:
		e.log.Warn("cannot export traces; dropping them", "error", err)
	case err == nil && failed:
		e.log.Info("traces are exported again")
	}
	return nil
}

// span is a stretch of work that is over. The journal has its times, so nothing is held while it lasts.
type span struct {
	name string
	kind trace.SpanKind
	// parent is invalid for a root. self is set where other workers must know the span's id.
	parent, self trace.SpanContext
	from, to     wire.Instant
	outcome      string
}

func (t *Telemetry) emit(s span, attributes ...attribute.KeyValue) {
	ctx := context.WithValue(under(s.parent), chosenKey{}, s.self)
	_, open := t.tracer.Start(ctx, s.name, trace.WithSpanKind(s.kind), trace.WithTimestamp(s.from.Time()), trace.WithAttributes(attributes...))
	finish(open, s.outcome, trace.WithTimestamp(max(s.to, s.from).Time())) // two workers' clocks may differ
}

func under(parent trace.SpanContext) context.Context {
	return trace.ContextWithRemoteSpanContext(context.Background(), parent)
}

// finish gives a failure's code and never its message, which may quote a user.
func finish(s trace.Span, outcome string, options ...trace.SpanEndOption) {
	if outcome != "" {
		s.SetAttributes(outcomeKey.String(outcome))
	}
	if failed(outcome) {
		s.SetAttributes(errorKey.String(outcome))
		s.SetStatus(codes.Error, "")
	}
	s.End(options...)
}
