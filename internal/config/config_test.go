package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillbus/skillbus/skill"
)

const sample = `
models:
  local: {base_url: "http://localhost:11434/v1", model: qwen3, api_key: "${KEY}", requests_per_minute: "${RATE}"}
agents:
  default:
    system_prompt: You answer for the shop, in ${CURRENCY}.
    models: [default, local]
    skills: ["order_*", "tag:docs"]
    model_wait_seconds: 0
  triage:
    output_schema: {type: object, required: [label]}
    skills: []
  plain:
apps:
  shop: {agents: [default], tokens_per_day: 5e6, retention_days: 90}
  office:
`

type env map[string]string

func (e env) get(name string) string { return e[name] }

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadSample(t testing.TB) *Config {
	t.Helper()
	c, err := Load(write(t, "skillbus.yaml", sample), env{"KEY": `a"${RATE}: #`, "RATE": "500"}.get)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLoad(t *testing.T) {
	c := loadSample(t)
	if m := c.Models["local"]; m.Name != "local" || m.APIKey != `a"${RATE}: #` || m.RequestsPerMinute != 500 {
		t.Errorf("got %+v", m)
	}
	want := Agent{Models: []string{"default"}, MaxRounds: 10, MaxSkills: 8, ModelWait: 120, ContextTokens: 32000}
	if got := c.Agents["plain"]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if a := c.Agents["default"]; a.ModelWait != 0 || !strings.Contains(a.SystemPrompt, "${CURRENCY}") || c.Apps["shop"].TokensPerDay != 5_000_000 {
		t.Errorf("got %+v", c)
	}
}

func TestWhoMayUseWhat(t *testing.T) {
	c := loadSample(t)
	for _, k := range []struct{ app, agent, fault string }{
		{"shop", "", ""}, {"office", "triage", ""}, {"shop", "triage", "not allowed"}, {"shop", "x", "unknown agent"}, {"x", "", "not listed"},
	} {
		if a, err := c.Agent(k.app, k.agent); (a == nil) != (k.fault != "") || err != nil && !strings.Contains(err.Error(), k.fault) {
			t.Errorf("%+v: got %v", k, err)
		}
	}
	skills := []skill.Manifest{{Name: "order_status"}, {Name: "search", Tags: []string{"docs"}}, {Name: "refund"}}
	for name, want := range map[string][]bool{"default": {true, true, false}, "triage": {false, false, false}, "plain": {true, true, true}} {
		a, _ := c.Agent("office", name)
		for i := range skills {
			if a.Allows(&skills[i]) != want[i] {
				t.Errorf("%s allows %s: want %t", name, skills[i].Name, want[i])
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"agent:\n  a: {}":                                  "1: agent: unknown field; did you mean agents?",
		"models:\n  a.b:\n    api_key: ${KEY}":             "3: models.a.b.api_key: the environment variable KEY is not set",
		"models:\n  a:\n    model: m\n    base_url: local": "4: models.a.base_url: must be an http",
		"agents:\n  a:\n    models: [defaul]":              `3: agents.a.models: "defaul" is not defined; did you mean default?`,
		"agents:\n  a:\n    skills:\n    # - order":        "3: agents.a.skills: is blank",
		"agents:\n  a: {skills: ['[']}":                    "2: agents.a.skills:",
		"agents:\n  a: {max_rounds: 0}":                    "2: agents.a.max_rounds: must be from 1",
		"agents:\n  a: {mode: plan}":                       "2: agents.a.mode: must be planner",
		"agents:\n  a: {output_schema: {type: x}}":         "2: agents.a.output_schema: type must be",
		"apps:\n  my.shop: {}":                             "2: apps.my.shop: app name",
		"apps:\n  shop: {agents: [x]}":                     "2: apps.shop.agents:",
		"apps:\n  shop: {tokens_per_day: 0}":               "2: apps.shop.tokens_per_day: must be over 0",
		"apps:":                                            "1: apps: is blank",
	} {
		if _, err := Load(write(t, "c.yaml", text), env{}.get); err == nil || !strings.Contains(err.Error(), "c.yaml:"+want) {
			t.Errorf("%s\ngot %v\nwant %s", text, err, want)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "absent.yaml"), env{}.get); err == nil {
		t.Error("a named file may be absent")
	}
}

func TestTheDefaultModel(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, e := range map[string]env{
		"":                        {"LLM_BASE_URL": "http://localhost/v1", "LLM_MODEL": "m"},
		"no model is set":         {},
		"LLM_MODEL is not set":    {"LLM_BASE_URL": "http://localhost/v1"},
		"LLM_BASE_URL is not set": {"LLM_MODEL": "m"},
		"LLM_BASE_URL must be":    {"LLM_BASE_URL": "localhost", "LLM_MODEL": "m"},
	} {
		c, err := Load("", e.get)
		if err != nil {
			t.Fatal(err)
		}
		err = c.NeedModels()
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) || errors.Is(err, ErrNoModel) != (len(e) == 0) {
			t.Errorf("%v: got %v; want %s", e, err, want)
		}
	}
	t.Chdir(filepath.Dir(write(t, "skillbus.yaml", "models: {m: {base_url: 'http://localhost', model: x}}\nagents: {default: {models: [m]}}")))
	if c, err := Load("", env{}.get); err != nil || c.NeedModels() != nil {
		t.Errorf("a file that uses no default model got %v, %+v", err, c)
	}
}

func TestLoadDotEnv(t *testing.T) {
	t.Setenv("DOTENV_SET", "kept")
	t.Setenv("DOTENV_NEW", "") // restores it afterwards
	os.Unsetenv("DOTENV_NEW")
	windows, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("DOTENV_NEW=grüß\r\nDOTENV_SET=lost\r\n")
	if err := LoadDotEnv(write(t, ".env", windows)); err != nil || os.Getenv("DOTENV_NEW") != "grüß" || os.Getenv("DOTENV_SET") != "kept" {
		t.Errorf("got %v, %q, %q", err, os.Getenv("DOTENV_NEW"), os.Getenv("DOTENV_SET"))
	}
	if err := LoadDotEnv(filepath.Join(t.TempDir(), ".env")); err != nil {
		t.Error(err)
	}
	for _, broken := range []string{`B="secret`, "B-1=secret\nC=1", "secret"} {
		err := LoadDotEnv(write(t, ".env", "A='two\nlines'\n"+broken))
		if err == nil || !strings.Contains(err.Error(), ".env:3:") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", broken, err)
		}
	}
}

func BenchmarkAgent(b *testing.B) {
	c := loadSample(b)
	b.ReportAllocs()
	for b.Loop() {
		if a, err := c.Agent("shop", ""); err != nil || a.MaxRounds != 10 {
			b.Fatal(err)
		}
	}
}
