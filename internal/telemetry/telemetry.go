// Package telemetry tells operators what a program is doing: metrics, traces, health, and the log
// lines about turns and calls. Nothing here records what users, models or skills wrote.
// docs/operations.md is its manual.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Options say what to turn on.
type Options struct {
	// Service and Version name the program.
	Service, Version string
	// Address is where to serve /metrics, /healthz and /readyz. With none, no port is opened and nothing is counted.
	Address string
	// Profiles, if set, serves /debug/pprof/ there.
	Profiles http.Handler
	Log      *slog.Logger
}

// Telemetry is one program's. The zero value has metrics and traces off.
type Telemetry struct {
	health
	// URL is where the metrics are served, or "".
	URL string

	log      *slog.Logger
	registry *prometheus.Registry // nil with no Address
	metrics  *metrics             // likewise
	server   *http.Server
	provider *sdk.TracerProvider // nil with no OTLP endpoint
	tracer   trace.Tracer        // likewise
}

// Start begins to serve. The program counts as draining once ctx ends, and is served until Close.
func Start(ctx context.Context, o Options) (*Telemetry, error) {
	t := &Telemetry{health: health{stop: ctx.Done()}, log: cmp.Or(o.Log, slog.Default())}
	if err := t.startTracing(ctx, o); err != nil {
		return nil, err
	}
	if o.Address != "" {
		if err := t.serve(o); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

func (t *Telemetry) serve(o Options) error {
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return fmt.Errorf("serve metrics on an address like :9090 or 127.0.0.1:9090: %w", err)
	}
	t.URL, t.registry = "http://"+listener.Addr().String(), prometheus.NewRegistry()
	t.metrics = newMetrics(t.registry)
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "skillbus_ready", Help: "1 while /readyz answers 200.",
			ConstLabels: prometheus.Labels{"program": o.Service, "version": o.Version}},
			func() float64 { return flag(t.readiness() == nil) }))

	errorLog := slog.NewLogLogger(t.log.Handler(), slog.LevelWarn)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{ErrorLog: errorLog, ErrorHandling: promhttp.ContinueOnError}))
	mux.Handle("GET /healthz", probe(t.liveness))
	mux.Handle("GET /readyz", probe(t.readiness))
	if o.Profiles != nil {
		mux.Handle("/debug/pprof/", o.Profiles)
	}
	t.server = &http.Server{Handler: mux, ErrorLog: errorLog, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = t.server.Serve(listener) }() // it ends at Close
	t.log.Info("serving metrics and health", "url", t.URL)
	return nil
}

// flushTime is how long a stopping program waits for its collector.
const flushTime = 2 * time.Second

// Close sends the last spans, and stops serving.
func (t *Telemetry) Close() {
	if t.provider != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		_ = t.provider.Shutdown(ctx) // the exporter logs what it cannot send
	}
	if t.server != nil {
		_ = t.server.Close() // a scrape that is cut off is as one that came too late
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
