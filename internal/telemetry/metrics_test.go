package telemetry_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func (r *rig) wantMetrics(lines ...string) {
	r.T.Helper()
	r.Until(func() error {
		served := r.scrape()
		for _, line := range lines {
			if name, _, _ := strings.Cut(line, "{"); !strings.Contains(served, "\n"+line+"\n") {
				return fmt.Errorf("want %s, got %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(served, -1))
			}
		}
		return nil
	})
}

func TestMetrics(t *testing.T) {
	r := newRig(t)
	r.Skills(r.Skill("gone", "", nil).Skill)()
	r.skills(r.Skill("echo", "tags: [shop]", nil), r.Skill("flaky", "breaker: {failures: 1}\nretry_policy: {max_attempts: 1}",
		func(context.Context, *skill.Call, testbed.Text) (any, error) {
			return nil, skill.Errorf(skill.ServiceUnavailable, "down")
		}))
	r.agent("")
	r.gateway()
	r.post("s1", testbed.Calling("x", "echo", "flaky"), "")
	r.Submit("s2", event.Request{Skill: "gone", Arguments: []byte(`{"text":"x"}`)})
	r.wantMetrics(
		`skillbus_turns_total{agent="default",outcome="ok",status="ok"} 1`,
		`skillbus_calls_total{outcome="ok",skill="echo",version="1.0.0"} 1`,
		`skillbus_calls_total{outcome="service_unavailable",skill="flaky",version="1.0.0"} 1`,
		`skillbus_skill_runs_total{outcome="ok",skill="echo",version="1.0.0"} 1`,
		`skillbus_skill_runs_open{skill="echo",version="1.0.0"} 0`,
		`skillbus_skill_tag{skill="echo",tag="shop",version="1.0.0"} 1`,
		`skillbus_skill_open_breakers{skill="flaky",version="1.0.0"} 1`,
		`skillbus_model_requests_total{model="default",outcome="ok"} 3`,
		`skillbus_model_tokens_total{model="default",type="input"} 300`,
		`skillbus_gateway_requests_total{code="200",route="POST /v1/apps/{app}/sessions/{session}/requests"} 1`,
		// What SkillbusQueueStalled looks for, and a queue that is well.
		`skillbus_queue_pending{queue="calls",skill="gone",version="1.0.0"} 1`,
		`skillbus_queue_pulls{queue="calls",skill="gone",version="1.0.0"} 0`,
		`skillbus_queue_held{queue="calls",skill="gone",version="1.0.0"} 0`,
		`skillbus_queue_pulls{queue="calls",skill="echo",version="1.0.0"} 1`)

	served := labelsServed(r.scrape())
	for _, q := range queries(r) {
		checkQuery(t, served, q)
	}
	manual, err := os.ReadFile("../../docs/operations.md")
	r.Must(err)
	for name := range served {
		if name = regexp.MustCompile(`_(bucket|sum|count)$`).ReplaceAllString(name, ""); !strings.Contains(string(manual), "`"+strings.TrimPrefix(name, "skillbus_")+"`") {
			t.Errorf("the manual leaves out %s", name)
		}
	}

	r.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	r.Submit("s3", event.Request{Message: "hello"})
	r.wantMetrics(`skillbus_model_unavailable{model="default"} 1`, `skillbus_model_requests_open{model="default"} 1`)
}

func labelsServed(metrics string) map[string][]string {
	served := map[string][]string{}
	for _, sample := range regexp.MustCompile(`(?m)^(skillbus_\w+)(.*)`).FindAllStringSubmatch(metrics, -1) {
		served[sample[1]] = append(matches(`(\w+)="`, sample[2]), "instance") // which Prometheus adds
	}
	return served
}

// matches lists the words in each match's first group.
func matches(pattern, text string) (words []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		words = append(words, strings.Fields(strings.ReplaceAll(m[1], ",", " "))...)
	}
	return words
}

// queries returns those of the dashboard and the rules, each with the text that shows its labels.
func queries(r *rig) (all []string) {
	dashboard, err := os.ReadFile("../../deploy/monitoring/dashboard.json")
	r.Must(err)
	rules, err := os.ReadFile("../../deploy/monitoring/alerts.yaml")
	r.Must(err)
	rules, err = yaml.YAMLToJSON(rules)
	r.Must(err)
	for _, target := range gjson.GetBytes(dashboard, "panels.#.targets|@flatten").Array() {
		all = append(all, target.Get("expr").Str+" "+target.Get("legendFormat").Str)
	}
	panels := len(all)
	for _, rule := range gjson.GetBytes(rules, "groups.0.rules").Array() {
		all = append(all, rule.Get("expr").Str+" "+rule.Get("annotations.summary").Str)
	}
	if !gjson.ValidBytes(dashboard) || panels == 0 || len(all) == panels {
		r.T.Fatal("cannot read the dashboard and the rules")
	}
	return append(all, gjson.GetBytes(dashboard, `templating.list.#(type=="query").query`).Str)
}

func checkQuery(t *testing.T, served map[string][]string, query string) {
	want := func(have, named []string) {
		for _, label := range named {
			if !slices.Contains(have, label) {
				t.Errorf("the label %s is not served for %s", label, query)
			}
		}
	}
	var available []string
	for _, selector := range regexp.MustCompile(`(skillbus_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(query, -1) {
		labels, found := served[selector[1]]
		if !found {
			t.Errorf("the metric %s is not served", selector[1])
		}
		want(labels, matches(`(\w+)(?:=~|!~|!=|=)"`, selector[2]))
		available = append(available, labels...)
	}
	for _, use := range []string{`\b(?:by|on) \(([^)]*)\)`, `\{\{ ?(?:\$labels\.)?(\w+)`, `label_values\(\w+, (\w+)`} {
		want(available, matches(use, query))
	}
}

func TestHealthFollowsAProgramsLife(t *testing.T) {
	r := newRig(t)
	ctx, drain := context.WithCancel(r.Ctx)
	defer drain()
	monitor, err := telemetry.Start(ctx, telemetry.Options{Address: "127.0.0.1:0", Log: bustest.Log(t)})
	r.Must(err)
	defer monitor.Close()
	want := func(ready string, alive int) {
		t.Helper()
		r.Until(func() error {
			status, why := r.fetch(http.MethodGet, monitor.URL+"/readyz", "", "")
			if health, _ := r.fetch(http.MethodGet, monitor.URL+"/healthz", "", ""); why != ready+"\n" || health != alive || (status == http.StatusOK) != (ready == "ok") {
				return fmt.Errorf("/readyz says %d %q and /healthz %d, want %q and %d", status, why, health, ready, alive)
			}
			return nil
		})
	}
	want("not connected to NATS", http.StatusOK)
	proxy := testbed.NewProxy(t, strings.TrimPrefix(r.NATSURL, "nats://"))
	b := bustest.Connect(t, "nats://"+proxy.Addr)
	monitor.Connected(b.Conn)
	want("starting", http.StatusOK)
	monitor.Ready()
	want("ok", http.StatusOK)
	proxy.Close()
	want("not connected to NATS", http.StatusOK)
	b.Conn.Close()
	want("not connected to NATS", http.StatusServiceUnavailable)
	drain()
	want("draining", http.StatusOK)
}

// BenchmarkTurn is all that the workers do for telemetry in a turn of two questions and two calls.
func BenchmarkTurn(b *testing.B) {
	for name, address := range map[string]string{"off": "", "metrics": "127.0.0.1:0"} {
		b.Run(name, func(b *testing.B) {
			bed, discard := testbed.New(b), slog.New(slog.DiscardHandler)
			monitor, err := telemetry.Start(bed.Ctx, telemetry.Options{Address: address, Log: discard})
			bed.Must(err)
			defer monitor.Close()
			a := monitor.Agent(telemetry.Worker{Bus: &bus.Bus{Log: discard}, Config: bed.Config("")})
			id, m, outcome := wire.Session{App: "a", ID: "s"}, &skill.Manifest{Name: "echo", Version: "1.0.0"}, &wire.Outcome{Result: skill.OK(nil)}
			state, call := &session.State{Turn: &session.Turn{}}, &wire.Call{}
			ending := stats.Ending{Call: &session.Call{Opened: session.Opened{Skill: "echo"}, Version: "1.0.0"}, Outcome: outcome}
			accepted := &session.Record{Facts: []session.Fact{{Admitted: &session.Cursor{}}, {Queued: &session.Request{}}}}
			plain, reply, endings := &session.Record{}, &session.Record{Event: event.Event{Type: event.Reply}}, []stats.Ending{ending, ending}
			b.ReportAllocs()
			for b.Loop() {
				a.TraceParent(nil)
				a.Appended(id, state, accepted, nil)
				for range 2 {
					a.Think(bed.Ctx, id, state, func(context.Context, wire.Session, *session.State) *session.Answer { return &session.Answer{} })
					_, done := monitor.Delivered(call, m)
					done(outcome, false)
				}
				a.Appended(id, state, plain, nil)
				a.Appended(id, state, plain, endings)
				a.Appended(id, state, reply, nil)
			}
		})
	}
}
