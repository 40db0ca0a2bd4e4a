// Package config reads skillbus.yaml and .env.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/skill"
)

// Default names the agent that a request gets unless it asks for another, and the model from LLM_*.
const Default = "default"

// Planner is the Mode of an agent that has the model write a plan of steps.
const Planner = "planner"

// ErrNoModel is matched by the error of [Config.NeedModels] when no LLM_* variable is set at all.
var ErrNoModel = errors.New("no model is set")

// Config is skillbus.yaml, with its defaults filled in.
type Config struct {
	Models map[string]model.Endpoint `json:"models,omitempty"`
	Agents map[string]Agent          `json:"agents,omitempty"`
	// Apps lists who may call; any app if nil.
	Apps       map[string]App  `json:"apps,omitzero"`
	Embeddings *model.Endpoint `json:"embeddings,omitempty"`
	// Gateway is filled in by [LoadGateway] alone.
	Gateway Gateway `json:"gateway,omitzero"`

	// envErr says why LLM_* gave no default model.
	envErr error
}

// Agent is a prompt with the models and skills that it uses.
type Agent struct {
	SystemPrompt string `json:"system_prompt,omitempty"`
	// Models are tried in order.
	Models []string `json:"models,omitempty"`
	// Skills holds names, globs and tag:NAME. Nil allows all skills, and an empty list none.
	Skills    []string `json:"skills,omitzero"`
	MaxRounds int      `json:"max_rounds,omitempty"`
	MaxSkills int      `json:"max_skills,omitempty"`
	// ModelWait is how long a turn waits out a model outage.
	ModelWait     skill.Seconds   `json:"model_wait_seconds"`
	OutputSchema  json.RawMessage `json:"output_schema,omitempty"`
	Mode          string          `json:"mode,omitempty"`
	ContextTokens int             `json:"context_tokens,omitempty"`
}

// Allows reports whether the agent may call a skill.
func (a *Agent) Allows(m *skill.Manifest) bool {
	return a.Skills == nil || slices.ContainsFunc(a.Skills, func(pattern string) bool {
		if tag, ok := strings.CutPrefix(pattern, "tag:"); ok {
			return slices.Contains(m.Tags, tag)
		}
		ok, _ := path.Match(pattern, m.Name) // Load refuses a broken pattern
		return ok
	})
}

// App is one calling service. A limit of zero is no limit.
type App struct {
	// Agents lists those that the app may use. Nil allows all, and an empty list none.
	Agents        []string `json:"agents,omitzero"`
	TokensPerDay  int64    `json:"tokens_per_day,omitempty"`
	RetentionDays float64  `json:"retention_days,omitempty"`
}

// Agent returns a copy of the agent that an app asks for; "" asks for the default one.
// It is small enough to be inlined, so it allocates only if the caller keeps the pointer.
func (c *Config) Agent(app, name string) (*Agent, error) {
	var agent Agent
	return c.find(&agent, app, name)
}

func (c *Config) find(into *Agent, app, name string) (*Agent, error) {
	name = cmp.Or(name, Default)
	caller, ok := c.Apps[app]
	if !ok && c.Apps != nil {
		return nil, fmt.Errorf("the app %.128q is not listed under apps in the configuration", app)
	}
	if *into, ok = c.Agents[name]; !ok {
		return nil, fmt.Errorf("unknown agent %.128q", name)
	}
	if caller.Agents != nil && !slices.Contains(caller.Agents, name) {
		return nil, fmt.Errorf("the app %q is not allowed to use the agent %q", app, name)
	}
	return into, nil
}

// NeedModels names what is missing if an agent uses the default model and there is none.
func (c *Config) NeedModels() error {
	if _, ok := c.Models[Default]; ok {
		return nil
	}
	for _, agent := range c.Agents {
		if slices.Contains(agent.Models, Default) {
			return cmp.Or(c.envErr, ErrNoModel)
		}
	}
	return nil
}
