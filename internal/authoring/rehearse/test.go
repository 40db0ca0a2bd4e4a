package rehearse

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/nats-io/nuid"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/skill"
)

// Status is how a check ended.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one thing that was tested.
type Check struct {
	Skill   string `json:"skill"`
	Version string `json:"version"`
	// Kind is trigger, case or boundary.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Detail says why it failed or was skipped.
	Detail string `json:"detail,omitempty"`
}

// Test checks the triggers, cases and boundary inputs of each skill in Paths. Without effects it
// runs only no_op skills; with them the others run their cases, but never an input that is made up.
func Test(ctx context.Context, s Sources, effects bool) ([]Check, error) {
	all, err := assemble(ctx, s)
	if err != nil {
		return nil, err
	}
	defer all.close()
	checks := []Check{}
	for _, m := range all {
		if !m.own {
			continue
		}
		t := tester{member: m, cast: all.around(m), sources: s}
		t.triggers(ctx)
		t.cases(ctx, effects)
		t.edges(ctx)
		checks = append(checks, t.checks...)
	}
	return checks, ctx.Err()
}

type tester struct {
	*member
	cast    cast
	sources Sources
	checks  []Check
}

// note records a check that has the given status if there is a detail, and passes if there is none.
func (t *tester) note(kind, name string, status Status, detail string) {
	if detail == "" {
		status = Passed
	}
	t.checks = append(t.checks, Check{t.Name, t.Version, kind, name, status, detail})
}

// triggers goes by the ranking even among few skills: that all of them are offered would prove nothing.
func (t *tester) triggers(ctx context.Context) {
	var manifests []*skill.Manifest
	for _, m := range t.cast {
		manifests = append(manifests, &m.Manifest)
	}
	index := selection.New(manifests, nil)
	for _, trigger := range t.Triggers {
		problem := ""
		if best := index.Search(ctx, trigger, nil, selection.DefaultMax); len(best) == 0 {
			problem = "it has only words too common to find a skill by"
		} else if !slices.ContainsFunc(best, func(m selection.Match) bool { return m.Name == t.Name }) {
			problem = fmt.Sprintf("%d skills fit it better, such as %s", len(best), best[0].Name)
		}
		t.note("trigger", trigger, Failed, problem)
	}
}

func (t *tester) cases(ctx context.Context, effects bool) {
	barred := t.barredAtAll(effects)
	for i, c := range t.Tests {
		name := cmp.Or(c.Name, fmt.Sprint("case ", i+1))
		if _, err := t.input.Conform(c.Arguments); err != nil { // that needs no run
			t.note("case", name, Failed, judge(c, skill.Failure(skill.InputInvalid, "%v", err)))
		} else if barred != "" {
			t.note("case", name, Skipped, barred)
		} else {
			t.note("case", name, Failed, judge(c, t.call(ctx, c.Arguments)))
		}
	}
}

func (t *tester) edges(ctx context.Context) {
	const all = "boundary inputs"
	inputs := t.boundaries()
	switch barred := t.barredAtAll(false); {
	case !t.Harmless() || t.Run.Steps != nil: // a workflow has no code of its own to break
		return
	case barred != "":
		t.note("boundary", all, Skipped, barred)
		return
	case len(inputs) == 0:
		t.note("boundary", all, Skipped, "no arguments could be made from the schema; add a case or examples")
	}
	for _, e := range inputs {
		problem := ""
		if result := t.call(ctx, e.value); result.Code.Fault() {
			problem = fmt.Sprintf("%s: %s; the arguments were %.200s", result.Code, result.Message, e.value)
		}
		t.note("boundary", e.name, Failed, problem)
	}
}

// composed reports whether a call needs a session to make other calls for it.
func (t *tester) composed() bool { return t.Run.Steps != nil || len(t.Dependencies) > 0 }

// barredAtAll says why the skill, or one that it would call, may not run.
func (t *tester) barredAtAll(effects bool) string {
	if !t.composed() {
		return t.barred(effects)
	}
	reached, err := t.cast.reach(t.Name)
	if err != nil {
		return err.Error()
	}
	for _, m := range reached {
		if why := m.barred(effects); why != "" {
			return why
		}
	}
	return ""
}

func (t *tester) call(ctx context.Context, arguments json.RawMessage) skill.Result {
	if t.composed() {
		return t.callOnStage(ctx, arguments)
	}
	id, user := nuid.Next(), t.cast.user()
	return t.ready.Try(ctx, skill.Call{Arguments: arguments, Context: skill.Context{
		App: app, SessionID: id, RequestID: id, CallID: id, IdempotencyKey: id, User: user, UserID: user.ID}}).Result
}

func (t *tester) callOnStage(ctx context.Context, arguments json.RawMessage) skill.Result {
	reached, _ := t.cast.reach(t.Name) // barredAtAll has seen to that
	act := func(ctx context.Context, m *member, call *skill.Call) skill.Result {
		return m.ready.Try(ctx, *call).Result
	}
	settings := config.Config{Models: map[string]model.Endpoint{}, Agents: map[string]config.Agent{
		config.Default: {Models: []string{config.Default}, MaxRounds: 1}}}
	replies, err := stage{reached, settings, act, logOf(t.sources)}.perform(ctx, event.Request{Skill: t.Name, Arguments: arguments})
	if err != nil {
		return skill.Failure(skill.ExecutionFailed, "%v", err)
	}
	last := replies[len(replies)-1]
	if last.Error != nil {
		return skill.Failure(skill.Code(last.Error.Code), "%s", last.Error.Message)
	}
	return skill.OK(last.Data)
}

// judge says how a result falls short of a case.
func judge(c skill.Case, r skill.Result) string {
	switch {
	case r.Code != c.ErrorCode && r.Code != "":
		return fmt.Sprintf("got %s: %s; want %s", r.Code, r.Message, cmp.Or(c.ErrorCode, "success"))
	case r.Code != c.ErrorCode:
		return fmt.Sprintf("got the status %s and %.300s; want %s", r.Status, r.Data, c.ErrorCode)
	case len(c.Data) > 0 && !contains(gjson.ParseBytes(r.Data), gjson.ParseBytes(c.Data)):
		return fmt.Sprintf("got %.300s; want it to contain %.300s", cmp.Or(string(r.Data), "no data"), c.Data)
	}
	return ""
}

// contains lets an object have more fields than are wanted. Lists match element by element.
func contains(got, want gjson.Result) bool {
	switch {
	case want.IsObject():
		fields := got.Map()
		for name, value := range want.ForEach {
			if field, ok := fields[name.Str]; !ok || !contains(field, value) {
				return false
			}
		}
		return got.IsObject()
	case want.IsArray():
		return got.IsArray() && slices.EqualFunc(got.Array(), want.Array(), contains)
	case want.Type == gjson.Number && got.Type == gjson.Number:
		a, _, errA := apd.NewFromString(got.Raw)
		b, _, errB := apd.NewFromString(want.Raw)
		return errA == nil && errB == nil && a.Cmp(b) == 0
	}
	return got.Type == want.Type && got.Str == want.Str
}
