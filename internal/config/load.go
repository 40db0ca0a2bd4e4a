package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/yamlfile"
)

// Load reads the file at path, or with "" the working folder's skillbus.yaml if there is one.
// A missing default model is left for [Config.NeedModels] to report, as not every program needs one.
func Load(path string, getenv func(string) string) (*Config, error) {
	f, err := parse(path)
	if err != nil {
		return nil, err
	}
	f.Drop("gateway")
	if err := errors.Join(f.ExpandEnv("models", getenv), f.ExpandEnv("embeddings", getenv)); err != nil {
		return nil, err
	}
	c := blank()
	if err := f.Decode(c); err != nil {
		return nil, err
	}
	c.fillDefaults(f)
	if err := c.check(f); err != nil {
		return nil, f.Locate(err)
	}
	if _, named := c.Models[Default]; !named {
		c.envErr = c.addDefaultModel(getenv)
	}
	return c, nil
}

func blank() *Config {
	return &Config{Models: map[string]model.Endpoint{}, Agents: map[string]Agent{Default: {}}}
}

func parse(path string) (*yamlfile.File, error) {
	name := cmp.Or(path, defaultFile())
	var data []byte
	if name != "" {
		var err error
		if data, err = yamlfile.Read(os.Open, name); err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
	}
	return yamlfile.Parse(name, data)
}

// defaultFile accepts .yml too: passing over the file would drop its limits without a word.
func defaultFile() string {
	for _, name := range []string{"skillbus.yaml", "skillbus.yml"} {
		if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return name
		}
	}
	return ""
}

func (c *Config) fillDefaults(f *yamlfile.File) {
	for name, endpoint := range c.Models {
		endpoint.Name = name
		c.Models[name] = endpoint
	}
	if c.Embeddings != nil {
		c.Embeddings.Name = "embeddings"
	}
	for name, a := range c.Agents {
		// A written 0 stays, to be honoured or refused.
		absent := func(field string) bool { return f.Lookup("agents."+name+"."+field) == "" }
		if a.Models == nil {
			a.Models = []string{Default}
		}
		if absent("max_rounds") {
			a.MaxRounds = 10
		}
		if absent("max_skills") {
			a.MaxSkills = 8
		}
		if absent("model_wait_seconds") {
			a.ModelWait = 120
		}
		if absent("context_tokens") {
			a.ContextTokens = 32000
		}
		c.Agents[name] = a
	}
}

var variableNames = strings.NewReplacer("base_url", "LLM_BASE_URL", "api_key", "LLM_API_KEY")

func (c *Config) addDefaultModel(getenv func(string) string) error {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	e := model.Endpoint{Name: Default, BaseURL: get("LLM_BASE_URL"), Model: get("LLM_MODEL"), APIKey: get("LLM_API_KEY")}
	switch {
	case e.BaseURL == "" && e.Model == "" && e.APIKey == "":
		return fmt.Errorf("%w: set LLM_BASE_URL and LLM_MODEL, and LLM_API_KEY if the endpoint needs one", ErrNoModel)
	case e.BaseURL == "" && e.Model == "":
		return errors.New("LLM_API_KEY is set, but LLM_BASE_URL and LLM_MODEL are not")
	case e.BaseURL == "":
		return errors.New("LLM_BASE_URL is not set; it is an address such as http://localhost:11434/v1")
	case e.Model == "":
		return errors.New("LLM_MODEL is not set")
	}
	if err := e.Check(); err != nil {
		return errors.New(variableNames.Replace(err.Error()))
	}
	c.Models[Default] = e
	return nil
}
