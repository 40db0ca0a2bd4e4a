package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/prompt"
	"github.com/skillbus/skillbus/internal/selection"
)

// None stands in a confusion matrix for calling, or needing, no skill.
const None = "(none)"

// Picks is how well a model's first answer chooses skills.
type Picks struct {
	// Selection is false if the model was offered every skill.
	Selection bool `json:"selection"`
	// Accuracy counts the cases that got just the skills they need, out of those that need any.
	Accuracy Share `json:"accuracy"`
	// FalseTriggers counts the cases that got a skill, out of those that need none.
	FalseTriggers Share `json:"false_triggers"`
	// PromptTokens is the mean, as the endpoint reports it.
	PromptTokens float64 `json:"prompt_tokens"`
	// Confusion counts by the skill that was needed, then by the one that was called.
	Confusion map[string]map[string]int `json:"confusion"`
	Misses    []Miss                    `json:"misses"`
}

// Pick asks the agent's first model about each case, so many at once, and runs no skill.
// It uses no fallback model, which would blend two models' figures.
func (a *Agent) Pick(ctx context.Context, cases []Case, selecting bool, concurrency int) (Picks, error) {
	if a.settings.Mode == config.Planner {
		return Picks{}, errors.New("a planner writes plans and picks no skill; measure an agent without a mode")
	}
	endpoint, ok := a.config.Models[a.settings.Models[0]]
	if !ok {
		return Picks{}, a.config.NeedModels()
	}
	client, err := a.client(endpoint)
	if err != nil {
		return Picks{}, err
	}
	answers := make([]model.Answer, len(cases))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(concurrency, 1))
	for i, c := range cases {
		group.Go(func() error {
			request, err := a.request(ctx, c.Message, selecting)
			if err == nil {
				answers[i], err = model.Chain{client}.Complete(ctx, request)
			}
			if err != nil {
				return fmt.Errorf("ask about %.60q: %w", c.Message, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Picks{}, err
	}
	p := Picks{Selection: selecting, Confusion: map[string]map[string]int{}, Misses: []Miss{}}
	for i, c := range cases {
		p.count(c, answers[i].Message.Calls)
		p.PromptTokens += float64(answers[i].Usage.PromptTokens)
	}
	p.PromptTokens /= float64(max(len(cases), 1))
	return p, nil
}

// request is the one that an agent worker opens a session with. A test compares the two.
func (a *Agent) request(ctx context.Context, message string, selecting bool) (model.Request, error) {
	names, partial, err := a.offer(ctx, message, !selecting)
	r := model.Request{Wait: a.settings.ModelWait.Duration(), OutputSchema: a.settings.OutputSchema, Messages: []chat.Message{
		{Role: chat.System, Text: cmp.Or(a.settings.SystemPrompt, prompt.Default)}, {Role: chat.User, Text: message}}}
	for _, name := range names {
		r.Tools = append(r.Tools, a.index.Tool(name))
	}
	if partial {
		r.Tools = append(r.Tools, selection.SearchTool)
	}
	return r, err
}

func (p *Picks) count(c Case, calls []chat.Call) {
	var called []string
	for _, call := range calls {
		if call.Name != selection.SearchTool.Name || len(c.Skills) > 0 { // a search runs nothing, so it is no false trigger
			called = append(called, call.Name)
		}
	}
	called = distinct(called)
	right := slices.Equal(called, c.Skills)
	if len(c.Skills) > 0 {
		p.Accuracy.add(right)
	} else {
		p.FalseTriggers.add(!right)
	}
	missing, extra := without(c.Skills, called), without(called, c.Skills)
	for _, name := range without(c.Skills, missing) {
		p.confuse(name, name)
	}
	if !right {
		p.Misses = append(p.Misses, Miss{c, called})
	}
	if !right || len(called) == 0 {
		for _, needed := range orNone(missing) {
			for _, got := range orNone(extra) {
				p.confuse(needed, got)
			}
		}
	}
}

func (p *Picks) confuse(needed, called string) {
	if p.Confusion[needed] == nil {
		p.Confusion[needed] = map[string]int{}
	}
	p.Confusion[needed][called]++
}

func orNone(names []string) []string {
	if len(names) == 0 {
		return []string{None}
	}
	return names
}
