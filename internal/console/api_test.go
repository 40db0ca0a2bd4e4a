package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/skill"
)

func manifestOf(name, rest string) string {
	return "name: " + name + "\nversion: 1.0.0\ndescription: Tell the customer what is in stock.\nside_effects: no_op\n" + rest
}

func getting(url string) string { return fmt.Sprintf("run: {http: {method: GET, url: %q}}\n", url) }

func (r *rig) awaitCatalog(holds func(*catalog.View) bool) {
	r.T.Helper()
	_, err := r.Catalog.Await(r.Ctx, holds)
	r.Must(err)
}

// call waits until the agent worker knows the skill as live.
func (r *rig) call(name string) (reply event.Event) {
	r.T.Helper()
	r.Until(func() error {
		if reply = r.Ask("direct", event.Request{Skill: name}); reply.Error != nil && strings.Contains(reply.Error.Message, name) {
			return reply.Error
		}
		return nil
	})
	return reply
}

func TestBadCalls(t *testing.T) {
	r := newRig(t)
	r.Deploy("", r.Skill("echo", "", nil))
	r.console(nil, nil)
	r.want("GET /admin/sessions?app=a.b", "", 400, "app")
	r.want("GET /admin/sessions?before=-1", "", 400, "before")
	r.want("GET /admin/sessions/shop/*", "", 400, "session")
	r.want("GET /admin/sessions/shop/none", "", 404)
	r.want("GET /admin/skills/none", "", 404)
	r.want("GET /admin/skills/echo?hours=25", "", 400, "hours")
	r.want("POST /admin/skills/echo/promote", `{"by": "someone else"}`, 400, "by")
	r.want("POST /admin/skills/echo/rollout", `{"version": "1.0.0", "traffic": 101}`, 409, "percentage")
	r.want("POST /admin/made", strings.Repeat(" ", 65<<10), 400, "64 KB")
	r.want("DELETE /admin/made/echo/1.0.0", "", 404)
	r.key = appKey
	r.want("GET /admin/sessions", "", 403)
	r.key = ""
	r.want("POST /admin/made", "", 401)
	r.want("GET /", "", 200, "app.js")
}

func TestTheFormRefuses(t *testing.T) {
	t.Setenv("STOCK_KEY", "listed")
	r := newRig(t)
	r.Skills(r.Skill("echo", "", nil).Skill)
	listed, other := r.service(http.NotFound), r.service(http.NotFound)
	r.console([]string{listed}, []string{"STOCK_KEY"})
	for rest, why := range map[string]string{
		getting(other): "--console-host " + other,
		getting(strings.Replace(listed, "http", "https", 1)):         "is not listed",
		getting(listed + "@" + strings.TrimPrefix(other, "http://")): "spell out its host",
		getting("${STOCK_KEY}/x") + "required_env_vars: [STOCK_KEY]": "spell out its host",
		getting(listed+"/${HOME}") + "required_env_vars: [HOME]":     "--console-env HOME",
		getting(listed + "/${HOME}"):                                 "required_env_vars",
		getting(listed) + "traffic_ratio: 1":                         "starts in shadow",
		"run: {http: {url: '" + listed + "', headers: {hOst: x}}}":   "may not set Host",
		"run: {http: {url: '" + listed + "'}, command: [date]}":      "exactly one",
		"run: {command: [date]}":                                     "only http and steps",
		"run: {builtin: calculate}":                                  "only http and steps",
		"run: {mcp: {url: '" + listed + "'}}":                        "only http and steps",
		"run: {steps: [{id: a, skill: ecko}]}":                       "did you mean echo",
	} {
		r.want("POST /admin/made/lint", manifestOf("stock", rest), 200, why)
		r.want("POST /admin/made", manifestOf("stock", rest), 400, why)
	}
	r.want("POST /admin/made", strings.Replace(manifestOf("echo", getting(listed)), "1.0.0", "2.0.0", 1), 400, "not made in the console")
	r.want("GET /admin/made", "", 200, `"skills":[]`)
}

func TestAMadeSkillsLife(t *testing.T) {
	t.Setenv("STOCK_KEY", "sesame")
	r := newRig(t)
	r.Agent("")
	var strayed atomic.Bool
	other := r.service(func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	listed := r.service(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Query().Get("key") != "sesame" {
			http.Redirect(w, request, other, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, `{"left":7}`)
	})
	stop := r.console([]string{listed}, []string{"STOCK_KEY"})
	stock := manifestOf("stock", getting(listed+"/?key=${STOCK_KEY}")+"required_env_vars: [STOCK_KEY]\nstage: live")
	r.want("POST /admin/made", stock, 200, `"served":true`)
	r.want("GET /admin/skills/stock", "", 200, `"stage":"shadow"`)
	r.want("POST /admin/made", stock, 400, "has been used")
	r.want("POST /admin/skills/stock/promote", "{}", 200, `"by":"support-lead"`)

	r.want("POST /admin/made", manifestOf("moved", getting(listed)+"retry_policy: {max_attempts: 1}"), 200)
	r.want("POST /admin/skills/moved/promote", "{}", 200)
	if reply := r.call("moved"); strayed.Load() || reply.Error == nil || !strings.Contains(reply.Error.Message, "307") {
		t.Errorf("a redirect to a host that is not listed gave %+v", reply.Error)
	}

	stop()
	stop = r.console(nil, nil)
	r.want("GET /admin/made", "", 200, "STOCK_KEY is not listed")
	r.want("POST /admin/made", manifestOf("flow", "run: {steps: [{id: a, skill: stock}]}"), 200, `"served":true`)
	if workers := r.want("GET /admin/skills/stock", "", 200).Get("versions.0.workers"); workers.Raw != "0" {
		t.Errorf("a gateway that lists nothing gave the skill %s workers", workers)
	}

	stop()
	r.console([]string{listed}, []string{"STOCK_KEY"})
	if reply := r.call("stock"); string(reply.Data) != `{"left":7}` {
		t.Errorf("after a restart the skill gave %+v", reply)
	}

	r.want("DELETE /admin/made/stock/1.0.0", "", 409, "has traffic")
	r.want("POST /admin/skills/stock/disable", `{"version": "1.0.0"}`, 200)
	r.Until(func() error { return r.Holds(0, r.Bus.Calls) }) // a call is acknowledged only after its reply is under way
	r.want("DELETE /admin/made/stock/1.0.0", "", 200, `"removed":true`)
	r.awaitCatalog(func(v *catalog.View) bool { return v.Skill("stock") == nil })
	r.want("POST /admin/made", stock, 400, "has been used")
}

func TestASkillFromAFileKeepsItsName(t *testing.T) {
	r := newRig(t)
	r.Deploy("", r.Skill("echo", "", nil))
	r.console(nil, nil)
	r.want("POST /admin/made", strings.Replace(manifestOf("stock", "run: {steps: [{id: a, skill: echo}]}"), "1.0.0", "2.0.0", 1), 200)
	r.want("POST /admin/skills/stock/promote", "{}", 200)
	r.Skills(r.Skill("stock", "", nil).Skill)
	r.awaitCatalog(func(v *catalog.View) bool {
		return v.Version("stock", "1.0.0") != nil && v.Version("stock", "2.0.0") == nil
	})
	r.want("GET /admin/made", "", 200, "not made in the console")
}

func TestTheStoreIsNotTrusted(t *testing.T) {
	r := newRig(t)
	listed := r.service(http.NotFound)
	store, err := made.Open(r.Ctx, r.Bus)
	r.Must(err)
	for name, change := range map[string]func(*skill.Manifest){
		"program": func(m *skill.Manifest) { m.Run = skill.Run{Command: []string{"date"}} },
		"live":    func(m *skill.Manifest) { m.Stage = skill.StageLive },
		"nosy":    func(m *skill.Manifest) { m.RequiredEnvVars = []string{"PATH"} },
	} {
		m, err := made.Parse([]byte(manifestOf(name, getting(listed))))
		r.Must(err)
		change(&m)
		r.Must(store.Add(r.Ctx, m, "someone"))
	}
	r.console([]string{listed}, nil)
	r.want("POST /admin/made", manifestOf("good", getting(listed)), 200, `"served":true`)
	if names := r.want("GET /admin/skills", "", 200).Get("#.name").Raw; names != `["good"]` {
		t.Errorf("the catalog has %s", names)
	}
}
