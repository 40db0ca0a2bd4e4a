package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nats-server/v2/server"
	natstest "github.com/nats-io/nats-server/v2/test"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

type patient struct {
	*testbed.Bed
	options Options
}

func newPatient(t *testing.T) *patient {
	t.Parallel()
	b := testbed.New(t)
	p := &patient{b, Options{NATS: bus.Options{URL: b.NATSURL}, RedisURL: b.RedisURL, Getenv: b.Getenv, ModelWait: time.Minute}}
	p.modelSays(http.StatusOK, `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","tool_calls":[
		{"id":"1","type":"function","function":{"name":"look_up_order","arguments":"{\"order\":\"A17\"}"}}]}}]}`)
	return p
}

func (p *patient) modelSays(status int, body string) {
	p.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	})
}

func (p *patient) configure(yaml string) {
	p.options.Config = filepath.Join(p.T.(*testing.T).TempDir(), "skillbus.yaml")
	p.Must(os.WriteFile(p.options.Config, []byte(yaml), 0o600))
}

// shows waits for a finding whose detail and fix hold the parts, and returns all the findings.
func (p *patient) shows(status Status, check string, parts ...string) (findings []Finding) {
	p.T.Helper()
	p.Until(func() error {
		findings = Examine(p.Ctx, p.options)
		for _, f := range findings {
			lacks := func(part string) bool { return !strings.Contains(f.Detail+"\n"+f.Fix, part) }
			if f.Status == status && f.Check == check && (f.Fix == "") == (status == OK) && !slices.ContainsFunc(parts, lacks) {
				return nil
			}
		}
		return fmt.Errorf("want %s of %s with %q, got %q", status, check, parts, findings)
	})
	if strings.Contains(fmt.Sprint(findings), "hunter2") {
		p.T.Errorf("a secret shows in %q", findings)
	}
	return findings
}

func TestAgentsAndStreams(t *testing.T) {
	p := newPatient(t)
	p.shows(Fail, "streams", "SKILLBUS_INBOX", "agent worker")
	stop := p.Deploy("", p.Skill("echo", "", nil))
	if findings := p.shows(OK, "agent workers"); slices.ContainsFunc(findings, func(f Finding) bool { return f.Status != OK }) || !Healthy(findings) {
		t.Errorf("a sound deployment shows %q", findings)
	}
	stop()
	p.Submit("s1", event.Request{Message: "hello"})
	if Healthy(p.shows(Fail, "agent workers", "waiting: 1", "agent-worker")) {
		t.Error("it is healthy with no agent worker")
	}
	p.Must(p.Bus.SetIntake(p.Ctx, bus.Intake{Refusal: "the disk is full"}))
	p.shows(Fail, "storage", "the disk is full")
}

func TestNATS(t *testing.T) {
	p := newPatient(t)
	s := natstest.RunServer(&server.Options{Host: "127.0.0.1", Port: -1, Username: "u", Password: "right", NoLog: true, NoSigs: true})
	defer s.Shutdown()
	address := s.Addr().String()
	p.options.NATS.URL = "nats://u:right@" + address
	p.shows(Fail, "jetstream", "-js")
	p.options.NATS.URL = "nats://u:hunter2@" + address
	p.shows(Fail, "nats", "Authorization", "NATS_URL")
	s.Shutdown()
	p.shows(Fail, "nats", "Start NATS")
	if old, later := checkVersion("2.14.9"), checkVersion("2.15.0-RC.1"); old.Status != Fail || later.Status != OK {
		t.Errorf("got %q and %q", old, later)
	}
}

func TestTooFewCopies(t *testing.T) {
	p := newPatient(t)
	p.options.NATS = bus.Options{URL: testbed.Cluster(t, 0), Replicas: 1}
	b, err := bus.Connect(p.Ctx, p.options.NATS)
	p.Must(err)
	defer b.Close()
	p.Must(b.Ensure(p.Ctx, b.Journal))
	p.shows(Warn, "streams", "SKILLBUS_JOURNAL", "--replicas 3")
}

func TestRedis(t *testing.T) {
	p, redis := newPatient(t), miniredis.RunT(t)
	redis.RequireAuth("right")
	p.options.RedisURL = "redis://:hunter2@" + redis.Addr()
	p.shows(Fail, "redis", "WRONGPASS")
	redis.Close()
	p.shows(Fail, "redis", "Start Redis")
	p.options.RedisURL = "hunter2"
	p.shows(Fail, "redis", "must look like")
}

func TestModels(t *testing.T) {
	p := newPatient(t)
	embedder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"index":0,"embedding":[0.6,0.8]}]}`)
	}))
	defer embedder.Close()
	p.configure(fmt.Sprintf("models: {big: {base_url: %q, model: m, api_key: hunter2}}\nembeddings: {base_url: %q, model: e}", p.ModelURL, embedder.URL))
	p.options.Getenv = func(string) string { return "" }
	p.shows(OK, "model big", "called a tool")
	p.shows(OK, "embeddings", "2 dimensions")
	embedder.Close()
	p.shows(Fail, "embeddings", "base_url")
	p.modelSays(http.StatusOK, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"I cannot."}}]}`)
	p.shows(Fail, "model big", "tool_calls: prompt")
	p.modelSays(http.StatusUnauthorized, `{"error":{"message":"bad key hunter2"}}`)
	p.shows(Fail, "model big", "401", "api_key")
	p.options.ModelWait = time.Nanosecond
	p.shows(Fail, "model big", "--model-wait")
	p.configure("modles: {}")
	p.shows(Fail, "config", "modles")
	p.options.Config = ""
	p.shows(Warn, "model default", "LLM_BASE_URL")
}

func TestSkills(t *testing.T) {
	p := newPatient(t)
	call := func(session, name string) {
		p.Submit(session, event.Request{Skill: name, Arguments: []byte(`{"text":"x"}`)})
	}
	p.Skills(p.Skill("gone", "", nil).Skill)()
	p.Deploy("", p.Skill("needy", "dependencies: [absent]", nil),
		p.Skill("flaky", "breaker: {failures: 1}\nretry_policy: {max_attempts: 1}", func(context.Context, *skill.Call, testbed.Text) (any, error) {
			return nil, skill.Errorf(skill.ServiceUnavailable, "down")
		}),
		p.Skill("slow", "concurrency: 1", func(ctx context.Context, _ *skill.Call, _ testbed.Text) (any, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}))
	p.shows(Fail, "skill needy@1.0.0", "is missing")
	p.shows(Warn, "skill gone@1.0.0", "no worker")
	call("s1", "gone")
	p.shows(Fail, "skill gone@1.0.0", "no worker", "waiting: 1", "skill-worker")
	call("s2", "flaky")
	p.shows(Fail, "skill flaky@1.0.0", "open on 1 of 1")
	for i := range backlog + 1 {
		call(fmt.Sprint("slow", i), "slow")
	}
	p.shows(Warn, "skill slow@1.0.0", "behind", "concurrency")
}
