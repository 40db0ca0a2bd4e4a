package evaluate

import (
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

// shelf has a weather skill, a flight skill and 20 about invoices.
func shelf(b *testbed.Bed) []*testbed.Skill {
	skills := []*testbed.Skill{
		b.Skill("weather", "summary: The forecast.\nnot_for: The past.\ntriggers: [Will it rain?]", nil),
		b.Skill("flight", "description: Reserve a seat on a plane.", nil),
	}
	for i := range 20 {
		skills = append(skills, b.Skill(fmt.Sprintf("invoice_%02d", i), "description: Handle a bill.", nil))
	}
	return skills
}

func agentOf(b *testbed.Bed, yaml string, skills []*skill.Manifest) *Agent {
	a, err := NewAgent(b.Config(yaml), "", skills, slog.New(slog.DiscardHandler))
	b.Must(err)
	b.T.Cleanup(a.Close)
	return a
}

func manifests(skills []*testbed.Skill) (all []*skill.Manifest) {
	for _, s := range skills {
		all = append(all, &s.Manifest)
	}
	return all
}

func TestTheModelIsAskedAsAnAgentWorkerAsks(t *testing.T) {
	for _, yaml := range []string{"", "agents: {default: {system_prompt: Be brief., max_skills: 3}}", "agents: {default: {skills: [weather, invoice_0*]}}"} {
		b := testbed.New(t)
		b.Deploy(yaml, shelf(b)...)
		var registered []*skill.Manifest
		for view := b.Catalog.View(); len(registered) < 22; view = b.Catalog.View() {
			if len(view.Skills) < 22 {
				<-view.Outdated()
				continue
			}
			for _, s := range view.Skills {
				registered = append(registered, s.Versions[0].Manifest)
			}
		}
		bodies := make(chan string, 2)
		b.Model.Observe(func(body []byte) { bodies <- string(body) })
		const message = "Will it rain on my bill?"
		b.Say("s", message)
		_, err := agentOf(b, yaml, registered).Pick(b.Ctx, []Case{{Message: message}}, true, 1)
		b.Must(err)
		if worker, ours := <-bodies, <-bodies; worker != ours || !strings.Contains(ours, "When not to use") {
			t.Errorf("the worker sent\n%s\nand the evaluation\n%s", worker, ours)
		}
	}
}

func TestFigures(t *testing.T) {
	b := testbed.New(t)
	a := agentOf(b, "", manifests(shelf(b)))
	selected, err := a.Select(b.Ctx, []Case{{"rain", []string{"weather"}}, {"rain", []string{"flight", "weather"}}, {"hello", nil}})
	if err != nil || selected.Recall != (Share{1, 2, 0.5}) || len(selected.Misses) != 1 {
		t.Errorf("got %+v, %v; want one miss in two cases", selected, err)
	}

	var offered int
	b.Model.Observe(func(body []byte) { offered = len(modeltest.Offered(body)) })
	p, err := a.Pick(b.Ctx, []Case{
		{testbed.Calling("", "weather"), []string{"weather"}},
		{testbed.Calling("", "flight"), []string{"weather"}},
		{testbed.Calling("", "weather"), []string{"flight", "weather"}},
		{"hello", []string{"flight"}},
		{"hello", []string{}},
		{testbed.Calling("", "flight"), []string{}},
	}, false, 1)
	b.Must(err)
	matrix := map[string]map[string]int{"weather": {"weather": 2, "flight": 1}, "flight": {None: 2}, None: {None: 1, "flight": 1}}
	if p.Accuracy != (Share{1, 4, 0.25}) || p.FalseTriggers != (Share{1, 2, 0.5}) || p.PromptTokens != 100 || len(p.Misses) != 4 ||
		!reflect.DeepEqual(p.Confusion, matrix) || offered != 22 {
		t.Errorf("got %+v, with %d skills offered", p, offered)
	}
}

func TestBadCasesAreRefused(t *testing.T) {
	b := testbed.New(t)
	a := agentOf(b, "", manifests(shelf(b)))
	for text, want := range map[string]string{
		"\n":                                   "f has no cases",
		`{"message":"x","skill":"weather"}`:    `f:1: want {"message"`,
		`{"message":" ","skills":[]}`:          `f:1: want {"message"`,
		`{"message":"x","skills":"weather"}`:   "f:1: skills cannot be a JSON string",
		`{"message":"x","skills":["Weather"]}`: `f:1: the agent has no live skill "Weather"; did you mean weather?`,
	} {
		if _, err := a.Read("f", strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v; want %s", text, err, want)
		}
	}
}

func TestOverlaps(t *testing.T) {
	got := Overlaps(t.Context(), []*skill.Manifest{
		{Name: "city_weather", Description: "Tell the temperature in a city.", NotFor: "Use town_weather for towns.", Priority: -5},
		{Name: "town_weather", Description: "Tell the temperature in a town or city."},
		{Name: "refund", Description: "Tell the bank to give money back."},
	}, 0.4)
	if len(got) != 1 || got[0].Skills != [2]string{"city_weather", "town_weather"} || !got[0].ToldApart || got[0].Score > 1 {
		t.Errorf("got %+v; want the two about the weather", got)
	}
}
