package telemetry

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// Gateway reports on the requests to a handler that passes them, uncopied, to a [http.ServeMux].
// The handler finds its own span in the Traceparent header.
func (t *Telemetry) Gateway(next http.Handler) http.Handler {
	if t.metrics == nil && t.tracer == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, response := time.Now(), &response{ResponseWriter: w}
		if t.tracer != nil && strings.HasPrefix(r.URL.Path, "/v1/") {
			_, served := t.tracer.Start(under(parse(r.Header.Get(traceParentHeader))), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
			r.Header.Set(traceParentHeader, format(served.SpanContext()))
			defer response.endSpan(served, r)
		}
		if m := t.metrics; m != nil {
			m.answering.WithLabelValues().Inc()
			defer func() {
				route := cmp.Or(r.Pattern, "none")
				m.answering.WithLabelValues().Dec()
				m.requests.WithLabelValues(route, strconv.Itoa(response.status)).Inc()
				m.requestTime.WithLabelValues(route).Observe(response.at.Sub(began).Seconds())
			}()
		}
		defer response.note(http.StatusOK)
		next.ServeHTTP(response, r)
	})
}

// response notes a response's status, and when it was given.
type response struct {
	http.ResponseWriter
	status int
	at     time.Time
}

func (r *response) note(status int) {
	if r.status == 0 {
		r.status, r.at = status, time.Now()
	}
}

func (r *response) WriteHeader(status int) {
	r.note(status)
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(data []byte) (int, error) {
	r.note(http.StatusOK)
	return r.ResponseWriter.Write(data)
}

// Unwrap lets a [http.ResponseController] flush and set deadlines.
func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// endSpan names the span by its route, since a path or a method may be any text.
func (r *response) endSpan(served trace.Span, request *http.Request) {
	if method, route, found := strings.Cut(request.Pattern, " "); found {
		served.SetName(request.Pattern)
		served.SetAttributes(attribute.String("http.request.method", method), attribute.String("http.route", route))
	}
	served.SetAttributes(attribute.Int("http.response.status_code", r.status))
	if r.status >= http.StatusInternalServerError {
		served.SetAttributes(errorKey.String(strconv.Itoa(r.status)))
		served.SetStatus(codes.Error, "")
	}
	served.End()
}
