package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skillbus/skillbus/internal/wire"
)

// seconds runs from a quick skill to a slow model.
var seconds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300}

// metrics are what the programs count; each serves those that it has touched. A label's values come
// from the configuration, the catalog or a fixed list, and never from a caller or a model.
type metrics struct {
	turns, calls, questions, tokens, runs, requests                   *prometheus.CounterVec
	turnTime, inboxTime, callTime, questionTime, runTime, requestTime *prometheus.HistogramVec
	asking, running, answering                                        *prometheus.GaugeVec
}

func newMetrics(registry *prometheus.Registry) *metrics {
	f := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return f.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return f.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		turns:     counter("skillbus_turns_total", "Replies.", "agent", "status", "outcome"),
		turnTime:  histogram("skillbus_turn_seconds", "From a turn's start to its reply.", "agent"),
		inboxTime: histogram("skillbus_inbox_wait_seconds", "From storing a request to accepting it.", "queue"),

		calls:    counter("skillbus_calls_total", "Calls that ended, with those that no worker took.", "skill", "version", "outcome"),
		callTime: histogram("skillbus_call_seconds", "From sending a call to its result, with the queue and retries.", "skill", "version"),

		questions:    counter("skillbus_model_requests_total", "Questions to a model, each with its retries.", "model", "outcome"),
		questionTime: histogram("skillbus_model_request_seconds", "From a question to the whole answer.", "model"),
		tokens:       counter("skillbus_model_tokens_total", "Tokens, as the model reports them.", "model", "type"),
		asking:       gauge("skillbus_model_requests_open", "Questions under way, by the model that is asked first.", "model"),

		runs:    counter("skillbus_skill_runs_total", "Calls that this skill worker was given.", "skill", "version", "outcome"),
		runTime: histogram("skillbus_skill_run_seconds", "A call's time on this skill worker.", "skill", "version"),
		running: gauge("skillbus_skill_runs_open", "Calls that this skill worker holds.", "skill", "version"),

		requests:    counter("skillbus_gateway_requests_total", "HTTP responses.", "route", "code"),
		requestTime: histogram("skillbus_gateway_request_seconds", "From a request to its response's header.", "route"),
		answering:   gauge("skillbus_gateway_requests_open", "HTTP requests under way, with event streams."),
	}
}

// between allows for two workers' clocks.
func between(from, to wire.Instant) float64 {
	return (time.Duration(max(to-from, 0)) * time.Microsecond).Seconds()
}
