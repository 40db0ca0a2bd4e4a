package telemetry_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/serve"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

const (
	traceID  = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerID = "00f067aa0ba902b7"
	sampled  = "00-" + traceID + "-" + callerID + "-01"
)

func refuse(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
	return nil, skill.Errorf(skill.NotFound, "there is no %s", in.Text)
}

// contextSkill passes on the context of each call.
func contextSkill(r *rig, yaml string) (*testbed.Skill, <-chan skill.Context) {
	contexts := make(chan skill.Context, 10)
	return r.Skill("look", yaml, func(_ context.Context, c *skill.Call, _ testbed.Text) (any, error) {
		contexts <- c.Context
		return "seen", nil
	}), contexts
}

func TestOneTraceFollowsARequestFromTheGatewayToAnHTTPSkill(t *testing.T) {
	r, headers := newTracedRig(t), make(chan string, 1)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		headers <- request.Header.Get("Traceparent")
		fmt.Fprint(w, "{}")
	}))
	defer shop.Close()
	r.skills(r.Skill("order", "run: {http: {url: '"+shop.URL+"'}}\ninput_schema: {properties: {text: {type: string}}}", nil), r.Skill("find", "", refuse))
	r.agent("")
	r.gateway()
	r.post("s1", testbed.Calling("x", "order", "find"), sampled)
	r.wantTree(traceID, callerID, `
POST /v1/apps/{app}/sessions/{session}/requests
  invoke_agent default
    chat scripted
    chat scripted
    chat scripted
    execute_tool find !not_found
      run find !not_found
    execute_tool order
      run order
    queue inbox
`)
	if got, want := <-headers, fmt.Sprintf("00-%s-%x-01", traceID, r.span("run order").GetSpanId()); got != want {
		t.Errorf("the shop got the traceparent %s, want %s", got, want)
	}
	for _, want := range [][3]string{
		{"invoke_agent default", "gen_ai.conversation.id", "s1"}, {"invoke_agent default", "gen_ai.usage.input_tokens", "300"},
		{"chat scripted", "gen_ai.operation.name", "chat"}, {"chat scripted", "gen_ai.usage.output_tokens", "40"},
		{"execute_tool order", "gen_ai.tool.name", "order"}, {"run order", "skillbus.attempts", "1"},
	} {
		if got := attributeOf(r.span(want[0]), want[1]); got != want[2] {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATurnThatOutlivesItsWorkerIsOneTree(t *testing.T) {
	r := newTracedRig(t)
	look, contexts := contextSkill(r, "approval: required")
	r.skills(look)
	stop := r.agent("")
	r.Submit("s1", event.Request{ID: "r1", Message: testbed.Calling("x", "look")})
	asked := r.Await("s1", event.ApprovalNeeded, "r1")
	stop()
	r.agent("")
	r.Must(r.Session("s1").Approve(r.Ctx, asked.Call, &event.User{ID: "boss"}))
	r.wantTree((<-contexts).TraceID, "", `
invoke_agent default
  await_approval look
  chat scripted
  chat scripted
  execute_tool look
    run look
  queue inbox
`)
	if turn, wait := r.span("invoke_agent default"), r.span("await_approval look"); turn.GetStartTimeUnixNano() > wait.GetStartTimeUnixNano() {
		t.Error("the turn's span leaves out its time on the first worker")
	}
}

func TestATaskReportsUnderTheTurnThatStartedIt(t *testing.T) {
	r := newTracedRig(t)
	r.skills(r.Skill("slow", "async: true", nil))
	r.agent("")
	r.Ask("s1", event.Request{Message: testbed.Calling("x", "slow")}, client.TraceParent(sampled))
	r.wantTree(traceID, callerID, `
invoke_agent default
  chat scripted
  chat scripted
  execute_tool slow
    run slow
  invoke_agent default
    chat scripted
  queue inbox
`)
}

func TestAWorkflowShowsItsStepsAndWaits(t *testing.T) {
	r, calls := newTracedRig(t), make(chan string, 1)
	r.skills(r.Skill("flow", "run: {steps: [{id: a, skill: later, arguments: {text: x}}, {id: b, prompt: hello}]}", nil),
		r.Skill("later", "", func(_ context.Context, c *skill.Call, _ testbed.Text) (any, error) {
			calls <- c.Context.CallID
			return nil, skill.ErrPending
		}))
	r.agent("")
	r.Submit("s1", event.Request{Skill: "flow"}, client.TraceParent(sampled))
	call := <-calls
	r.Until(func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !strings.Contains(r.sent.String(), "execute_tool later") {
			return errors.New("the call is not pending")
		}
		return nil
	})
	r.Must(r.Session("s1").Complete(r.Ctx, call, skill.OK([]byte(`1`))))
	r.wantTree(traceID, callerID, `
invoke_agent default
  await_completion later
  execute_tool flow
    run flow
  execute_tool later
    run later
  execute_tool model_prompt
    chat scripted
  invoke_workflow flow
  queue inbox
`)
}

func TestTheCallerOrElseTheSamplerDecides(t *testing.T) {
	r := newTracedRig(t)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_always_off")
	look, contexts := contextSkill(r, "")
	stops := []func(){r.skills(look), r.agent("")}
	for i, caller := range []string{"00-" + strings.Repeat("a", 32) + "-" + callerID + "-00", "", "broken"} {
		r.Ask(fmt.Sprint("s", i), event.Request{Message: testbed.Calling("x", "look")}, client.TraceParent(caller))
		if got := (<-contexts).TraceParent; !strings.HasSuffix(got, "-00") {
			t.Errorf("for the caller %q, the skill got %q", caller, got)
		}
	}
	r.Ask("s", event.Request{Message: "hello"}, client.TraceParent(sampled))
	for _, stop := range stops {
		stop()
	}
	r.wantTree(traceID, callerID, "\ninvoke_agent default\n  chat scripted\n  queue inbox\n")
	if len(r.spans) != 3 {
		t.Errorf("%d spans were sent, want only those of the sampled request", len(r.spans))
	}
}

func TestASettingThatCannotBeParsedIsNamedButNotShown(t *testing.T) {
	for _, c := range []struct {
		name, value string
		usable      bool
	}{
		{"HEADERS", "Authorization=Bearer%20hunter2==, x-team = a,", true},
		{"HEADERS", "Authorization: Bearer hunter2", false},
		{"HEADERS", "Authorization: Basic hunter2==", false},
		{"TRACES_HEADERS", "key=hunter2%", false},
		{"ENDPOINT", "http://me:hunter2 @collector", false},
		{"TRACES_ENDPOINT", "collector:4318", false},
	} {
		t.Run(c.value, func(t *testing.T) {
			r, name := newTracedRig(t), "OTEL_EXPORTER_OTLP_"+c.name
			t.Setenv(name, c.value)
			monitor, err := telemetry.Start(r.Ctx, telemetry.Options{Log: slog.New(slog.NewJSONHandler(r, nil))})
			r.Must(err)
			monitor.Close()
			if log := r.logged(); strings.Contains(log, "tracing is off: "+name) == c.usable || strings.Contains(log, "hunter2") {
				t.Errorf("the log says %q", log)
			}
		})
	}
}

func TestWithTracingOffSkillsGetATraceIDAndTurnsAreNotLogged(t *testing.T) {
	r := newRig(t)
	look, contexts := contextSkill(r, "")
	r.skills(look)
	r.agent("")
	r.Say("quiet-session", testbed.Calling("x", "look"))
	if id, err := hex.DecodeString((<-contexts).TraceID); err != nil || len(id) != 16 {
		t.Errorf("the trace id is %x: %v", id, err)
	}
	if strings.Contains(r.logged(), "quiet-session") {
		t.Errorf("a good turn was logged:\n%s", r.logged())
	}
}

func TestFailuresAreToldByTheirIDsWithNoContentOrSecret(t *testing.T) {
	const private = "PRIVATE"
	r := newTracedRig(t)
	r.level = slog.LevelDebug
	r.skills(r.Skill("echo", "", nil), r.Skill("find", "", refuse), r.Skill("odd", "retry_policy: {max_attempts: 1}",
		func(context.Context, *skill.Call, testbed.Text) (any, error) { return nil, skill.Errorf(private, "no") }))
	stop := r.agent("models: {default: {base_url: '" + r.ModelURL + "', model: scripted, api_key: key-" + private + "}}")
	r.gateway()
	r.post("s1", testbed.Calling(private, "echo", "find", "odd", private), sampled)
	r.Ask("s1", event.Request{Message: private, Agent: private})
	r.Ask("s1", event.Request{Skill: private, User: &event.User{ID: private}, Metadata: json.RawMessage(`{"a":"` + private + `"}`)})
	r.fetch(private, r.url+"/v1/"+private+"?"+private, private, "")
	r.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		serve.Error(w, http.StatusBadRequest, "cannot answer "+private)
		return true
	})
	r.Ask("s1", event.Request{ID: "r2", Message: private}, client.TraceParent(sampled))
	metrics := r.scrape()
	stop()

	ids := `"trace_id":"` + traceID + `","app":"` + r.App + `","session":"s1","request":`
	for _, want := range []string{`"WARN","msg":"a call failed",` + ids, `"skill":"find@1.0.0","outcome":"not_found"`,
		`"WARN","msg":"a turn failed",` + ids + `"r2","agent":"default","outcome":"model_failed"`, `"DEBUG","msg":"a turn ended"`} {
		if !strings.Contains(r.logged(), want) {
			t.Errorf("the log lacks %s:\n%s", want, r.logged())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for place, text := range map[string]string{"log": r.log.String(), "metrics": metrics, "traces": r.sent.String()} {
		for line := range strings.Lines(text) {
			if strings.Contains(line, private) {
				t.Errorf("in the %s: %q", place, line)
			}
		}
	}
}
