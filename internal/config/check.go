package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/yamlfile"
)

type checker struct {
	yamlfile.Faults
	config *Config
	file   *yamlfile.File
}

func names[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func (c *Config) check(f *yamlfile.File) error {
	k := checker{config: c, file: f}
	for _, name := range names(c.Models) {
		k.endpoint("models."+name, c.Models[name])
	}
	if c.Embeddings != nil {
		k.endpoint("embeddings", *c.Embeddings)
	}
	for _, name := range names(c.Agents) {
		k.agent("agents."+name, c.Agents[name])
	}
	k.notBlank("apps")
	for _, name := range names(c.Apps) {
		err := event.CheckName("app", name)
		k.Want(err == nil, "apps."+name, "%v", err)
		k.app("apps."+name, c.Apps[name])
	}
	return k.Err()
}

// endpoint places a fault at the setting whose name its message starts with.
func (k *checker) endpoint(field string, e model.Endpoint) {
	if err := e.Check(); err != nil {
		setting, problem, _ := strings.Cut(err.Error(), " ")
		k.Want(false, field+"."+setting, "%s", problem)
	}
}

// notBlank refuses a list of what is allowed whose entries are all gone or commented out,
// which would otherwise allow everything.
func (k *checker) notBlank(field string) {
	k.Want(!k.file.Blank(field), field, "is blank; list what is allowed, or remove the line to allow all")
}

func (k *checker) among(field, name string, known []string) {
	nearest, _ := yamlfile.Nearest(name, known)
	k.Want(slices.Contains(known, name), field, "%.64q is not defined; did you mean %s?", name, nearest)
}

func (k *checker) agent(field string, a Agent) {
	k.Want(len(a.Models) > 0, field+".models", "needs at least one model")
	for _, name := range a.Models {
		k.among(field+".models", name, append(names(k.config.Models), Default))
	}
	k.notBlank(field + ".skills")
	for _, pattern := range a.Skills {
		_, err := path.Match(pattern, "")
		k.Want(err == nil && pattern != "" && pattern != "tag:", field+".skills", "%q is not a name, a glob or tag:NAME", pattern)
	}
	k.Want(a.MaxRounds >= 1 && a.MaxRounds <= 1000, field+".max_rounds", "must be from 1 to 1000")
	k.Want(a.MaxSkills >= 1 && a.MaxSkills <= 1000, field+".max_skills", "must be from 1 to 1000")
	k.Want(a.ModelWait >= 0 && a.ModelWait <= 86400, field+".model_wait_seconds", "must be from 0 to 86400")
	k.Want(a.ContextTokens >= 1 && a.ContextTokens <= 100_000_000, field+".context_tokens", "must be from 1 to 100000000")
	k.Want(a.Mode == "" || a.Mode == Planner, field+".mode", "must be %s, or left out", Planner)
	_, err := schema.Compile(a.OutputSchema)
	k.Want(err == nil, field+".output_schema", "%v", err)
	k.Keywords(field+".output_schema", a.OutputSchema)
}

func (k *checker) app(field string, app App) {
	k.notBlank(field + ".agents")
	for _, name := range app.Agents {
		k.among(field+".agents", name, names(k.config.Agents))
	}
	k.NotZero(k.file, field+".tokens_per_day", field+".retention_days")
	k.Want(app.TokensPerDay >= 0, field+".tokens_per_day", "cannot be negative")
	k.Want(app.RetentionDays >= 0 && app.RetentionDays <= 36500, field+".retention_days", "must be from 0 to 36500")
}
