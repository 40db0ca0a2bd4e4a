// Package evaluate shows how well an agent finds its skills: by selection, and by its model's pick.
package evaluate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/skill"
)

// Agent is a configured agent, as a user with every role meets it in a first turn.
type Agent struct {
	config   *config.Config
	settings config.Agent
	// allowed names the skills that the agent may call.
	allowed []string
	index   *selection.Index
	clients []*model.Client
	log     *slog.Logger
}

// NewAgent indexes skills, one for each name, for the named agent. The caller closes it.
func NewAgent(c *config.Config, name string, skills []*skill.Manifest, log *slog.Logger) (*Agent, error) {
	settings, ok := c.Agents[cmp.Or(name, config.Default)]
	if !ok {
		return nil, fmt.Errorf("unknown agent %q", name)
	}
	a := &Agent{config: c, settings: settings, log: log}
	for _, m := range skills {
		if settings.Allows(m) {
			a.allowed = append(a.allowed, m.Name)
		}
	}
	if len(a.allowed) == 0 {
		return nil, errors.New("there is no live skill that the agent may call")
	}
	var vectors *selection.Vectors
	if c.Embeddings != nil {
		client, err := a.client(*c.Embeddings)
		if err != nil {
			return nil, err
		}
		vectors = selection.NewVectors(client, log)
	}
	a.index = selection.New(skills, vectors)
	return a, nil
}

func (a *Agent) client(e model.Endpoint) (*model.Client, error) {
	client, err := model.New(e, pacer(e.RequestsPerMinute), a.log)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", e.Name, err)
	}
	a.clients = append(a.clients, client)
	return client, nil
}

// Close drops the idle connections.
func (a *Agent) Close() {
	for _, client := range a.clients {
		client.Close()
	}
}

// offer selects among the skills, or with all set offers every one.
func (a *Agent) offer(ctx context.Context, message string, all bool) (names []string, partial bool, err error) {
	query := selection.Query{Message: message, Allow: a.settings.Allows, Max: a.settings.MaxSkills}
	if all {
		query.Max = len(a.allowed)
	} else if err := a.index.Prepare(ctx, message); err != nil {
		return nil, false, err
	}
	names, partial = a.index.Select(ctx, query)
	return names, partial, ctx.Err()
}

// Explanation says what the model is offered for a message, and why.
type Explanation struct {
	// Skills counts those that the agent may call.
	Skills  int      `json:"skills"`
	Offered []string `json:"offered"`
	Ranking []Ranked `json:"ranking"`
}

// Ranked is a skill that fits a message.
type Ranked struct {
	selection.Match
	Offered bool `json:"offered"`
}

// Explain ranks the n skills that fit a message best.
func (a *Agent) Explain(ctx context.Context, message string, n int) (Explanation, error) {
	names, _, err := a.offer(ctx, message, false)
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Skills: len(a.allowed), Offered: append([]string{}, names...), Ranking: []Ranked{}}
	for _, match := range a.index.Search(ctx, message, a.settings.Allows, n) {
		e.Ranking = append(e.Ranking, Ranked{match, slices.Contains(names, match.Name)})
	}
	return e, nil
}
