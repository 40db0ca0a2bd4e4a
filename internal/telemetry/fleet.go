package telemetry

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skillbus/skillbus/internal/catalog"
)

// scrapeTime leaves a scrape's other metrics time to get out within Prometheus's default of 10 s.
const scrapeTime = 3 * time.Second

var (
	modelUnavailable = describe("skillbus_model_unavailable", "1 while this worker finds the model down or throttling.", "model")
	agentWorkers     = describe("skillbus_agent_workers", "Living agent workers.")
	refusing         = describe("skillbus_storage_full", "1 while new requests are refused for want of room.")

	skillWorkers = describe("skillbus_skill_workers", "Living workers of a version.", "skill", "version")
	openBreakers = describe("skillbus_skill_open_breakers", "Workers whose breaker for a version is open.", "skill", "version")
	skillTraffic = describe("skillbus_skill_traffic_ratio", "The share of sessions that a version serves.", "skill", "version")
	skillTag     = describe("skillbus_skill_tag", "1 for each tag of a version, to join with.", "skill", "version", "tag")

	queuePending = describe("skillbus_queue_pending", "Messages that wait for a worker.", "queue", "skill", "version")
	queueHeld    = describe("skillbus_queue_held", "Messages that workers hold.", "queue", "skill", "version")
	queuePulls   = describe("skillbus_queue_pulls", "Pulls that wait for a message.", "queue", "skill", "version")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// fleet reads at each scrape what need not be counted. Only the leading agent worker tells what is the same for all.
type fleet struct{ Worker }

func (fleet) Describe(chan<- *prometheus.Desc) {}

func (f fleet) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for model, down := range f.Unavailable() {
		gauge(modelUnavailable, flag(down), model)
	}
	view := f.Catalog.View()
	if !view.Leads(f.Bus.ID) || !f.Bus.Conn.IsConnected() {
		return
	}
	gauge(agentWorkers, float64(len(view.Agents)))
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			gauge(skillWorkers, float64(len(v.Workers)), v.Name, v.Version)
			gauge(openBreakers, float64(len(v.Workers)-len(v.Healthy)), v.Name, v.Version)
			gauge(skillTraffic, v.Traffic/100, v.Name, v.Version)
			for _, tag := range tags(v) {
				gauge(skillTag, 1, v.Name, v.Version, tag)
			}
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTime)
	defer cancel()
	queues, err := Queues(ctx, f.Bus, view)
	if err != nil {
		out <- prometheus.NewInvalidMetric(queuePending, err)
	}
	for _, q := range queues {
		gauge(queuePending, float64(q.Pending), q.Name, q.Skill, q.Version)
		gauge(queueHeld, float64(q.Held), q.Name, q.Skill, q.Version)
		gauge(queuePulls, float64(q.Pulls), q.Name, q.Skill, q.Version)
	}
	if intake, err := f.Bus.Intake(ctx); err == nil {
		gauge(refusing, flag(intake.Refusal != ""))
	}
}

func tags(v *catalog.Version) []string { return slices.Compact(slices.Sorted(slices.Values(v.Tags))) }
