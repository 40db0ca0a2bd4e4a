package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/authoring"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

// Drill makes one skill fail.
type Drill struct {
	Sources
	Config *config.Config
	Agent  string
	Skill  string
	// Code is how each attempt fails; service_unavailable if empty.
	Code skill.Code
	// Message is what the user says. If it is empty, one that asks for the skill is made up.
	Message string
}

// Story is what happened in a drill.
type Story struct {
	Message string `json:"message"`
	// StandIn is set if rules answered in place of a model.
	StandIn bool `json:"stand_in"`
	// Reached is set if the skill was called. If it was not, the drill shows nothing of its failure.
	Reached bool   `json:"reached"`
	Calls   []Call `json:"calls"`
	// Replies has the turn's reply, and then one for each of its tasks.
	Replies []event.Event `json:"replies"`
}

// Call is what became of one call in a drill.
type Call struct {
	Skill    string     `json:"skill"`
	Attempts int        `json:"attempts"`
	Code     skill.Code `json:"error_code,omitempty"`
	// NotRun says why the skill's own code did not run.
	NotRun string `json:"not_run,omitempty"`

	id string
}

// Run plays one turn on a deployment of its own. Of the other skills, only those that are no_op really run.
func (d Drill) Run(ctx context.Context) (Story, error) {
	all, err := assemble(ctx, d.Sources)
	if err != nil {
		return Story{}, err
	}
	defer all.close()
	lead, err := all.lead(d.Skill)
	if err != nil {
		return Story{}, err
	}
	serving := all.around(lead)
	if _, err := serving.reach(lead.Name); err != nil {
		return Story{}, fmt.Errorf("%s cannot be drilled: %w", lead.Name, err)
	}
	story := Story{Message: d.Message, Calls: []Call{}}
	if err := d.Config.NeedModels(); errors.Is(err, config.ErrNoModel) {
		story.StandIn = true
	} else if err != nil {
		return Story{}, err
	}
	if story.Message == "" {
		story.Message = lead.request(story.StandIn)
	}
	if lead.Run.Steps != nil { // a workflow fails as a whole, with no step to undo
		lead.Run.Steps, lead.CancelPolicy, lead.RollbackSkill = nil, skill.CancelWait, ""
	}

	var mu sync.Mutex
	act := func(ctx context.Context, m *member, call *skill.Call) skill.Result {
		result, notRun := d.attempt(ctx, m, call)
		mu.Lock()
		defer mu.Unlock()
		story.note(Call{Skill: m.Name, Code: result.Code, NotRun: notRun, id: call.Context.CallID})
		story.Reached = story.Reached || m == lead
		return result
	}
	replies, err := stage{serving, *d.Config, act, logOf(d.Sources)}.perform(ctx, event.Request{Message: story.Message, Agent: d.Agent})
	mu.Lock() // an attempt that timed out may still be running
	defer mu.Unlock()
	told := story
	told.Calls, told.Replies = slices.Clone(story.Calls), replies
	return told, err
}

func (d Drill) attempt(ctx context.Context, m *member, call *skill.Call) (_ skill.Result, notRun string) {
	if m.Name == d.Skill {
		return skill.Failure(cmp.Or(d.Code, skill.ServiceUnavailable), "the service did not answer"), "it was made to fail"
	}
	if why := m.barred(false); why != "" {
		return skill.Failure(skill.Forbidden, "%s is switched off", m.Name), why
	}
	return m.ready.Try(ctx, *call).Result, ""
}

func (s *Story) note(attempt Call) {
	i := slices.IndexFunc(s.Calls, func(c Call) bool { return c.id == attempt.id })
	if i < 0 {
		i, s.Calls = len(s.Calls), append(s.Calls, attempt)
	}
	attempt.Attempts = s.Calls[i].Attempts + 1
	s.Calls[i] = attempt
}

// lead finds the highest version of a name.
func (c cast) lead(name string) (*member, error) {
	var names []string
	var versions []*skill.Manifest
	for _, m := range c {
		if names = append(names, m.Name); m.Name == name {
			versions = append(versions, &m.Manifest)
		}
	}
	if len(versions) == 0 {
		nearest, _ := yamlfile.Nearest(name, names)
		return nil, fmt.Errorf("there is no skill %q among those given; did you mean %s?", name, nearest)
	}
	newest := authoring.Newest(versions)[0]
	return c[slices.IndexFunc(c, func(m *member) bool { return &m.Manifest == newest })], nil
}

// request makes up a message that asks for the skill. The stand-in knows a skill only by its name.
func (m *member) request(standIn bool) string {
	if len(m.Triggers) > 0 && !standIn {
		return m.Triggers[0]
	}
	return fmt.Sprintf("Use %s with %s", m.Name, m.sample())
}
