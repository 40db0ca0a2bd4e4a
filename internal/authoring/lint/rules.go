package lint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

type checker struct {
	m     *skill.Manifest
	known map[string]*skill.Manifest
	// dir and source are empty for a skill that is not on disk.
	dir      string
	source   *yamlfile.File
	findings []Finding
}

func (c *checker) run() []Finding {
	c.references()
	c.programs()
	c.effects()
	if c.m.Run.MCP == nil { // the server describes its tools
		c.wording()
		c.parameters()
	}
	return c.findings
}

func (c *checker) want(ok bool, severity Severity, rule, field, format string, args ...any) {
	if !ok {
		c.findings = append(c.findings, Finding{Severity: severity, Rule: rule, Skill: c.m.Name, Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

var namedInstead = regexp.MustCompile(`(?i:\b(?:use|see|call)) +([A-Za-z][A-Za-z0-9]*_\w+)`)

func (c *checker) references() {
	for _, name := range manifest.Uses(c.m) {
		c.refers(Error, c.fieldNaming(name), name)
	}
	for _, match := range namedInstead.FindAllStringSubmatch(c.m.NotFor, -1) {
		c.refers(Warning, "not_for", match[1])
	}
	err := manifest.CheckSet([]skill.Manifest{*c.m}, func(name string) (*skill.Manifest, bool) {
		return c.known[name], c.known[name] != nil
	})
	if _, onlyMissing := errors.AsType[*manifest.MissingError](err); !onlyMissing {
		for _, f := range faults("references", err) {
			c.want(false, Error, f.Rule, f.Field, "%s", f.Message)
		}
	}
}

func (c *checker) refers(severity Severity, field, name string) {
	if c.known[name] != nil {
		return
	}
	for _, m := range c.known {
		if m.Run.MCP != nil && strings.HasPrefix(name, m.Name+"_") {
			return // only the server knows its tools
		}
	}
	hint := ""
	if nearest, edits := yamlfile.Nearest(name, slices.Sorted(maps.Keys(c.known))); nearest != "" && edits <= len(name)/3 {
		hint = "; did you mean " + nearest + "?"
	}
	c.want(false, severity, "references", field, "there is no skill %s%s", name, hint)
}

func (c *checker) fieldNaming(name string) string {
	switch {
	case c.m.FallbackSkill == name:
		return "fallback_skill"
	case c.m.RollbackSkill == name:
		return "rollback_skill"
	case slices.Contains(c.m.Dependencies, name):
		return "dependencies"
	}
	return "run.steps"
}

// programs looks for those that come with the skill. What is on PATH depends on the worker.
func (c *checker) programs() {
	field, argv := "run.command", c.m.Run.Command
	if c.m.Run.Process != nil {
		field, argv = "run.process", c.m.Run.Process
	} else if c.m.Run.MCP != nil {
		field, argv = "run.mcp.command", c.m.Run.MCP.Command
	}
	if c.dir == "" || len(argv) == 0 || !strings.Contains(argv[0], "/") || filepath.IsAbs(argv[0]) || yamlfile.Variable.MatchString(argv[0]) {
		return
	}
	info, err := os.Stat(filepath.Join(c.dir, argv[0]))
	c.want(err == nil, Error, "references", field, "there is no file %s in the skill's folder", argv[0])
	c.want(err != nil || info.Mode()&0o111 != 0 || runtime.GOOS == "windows", Error, "references", field,
		"%s is not executable; mark it so with chmod +x", argv[0])
}

var changingName = regexp.MustCompile(`^(?i:create|update|delete|remove|send|cancel|pay|charge|submit)([_-]|[A-Z][a-z])`)

func (c *checker) effects() {
	m := c.m
	if c.source != nil {
		_, written := c.source.Line("side_effects")
		c.want(written, Warning, "side-effects", "side_effects", "is not set, so the skill counts as write; use no_op if it only reads")
	}
	if !m.Effectful() {
		c.want(!changingName.MatchString(m.Name), Warning, "side-effects", "side_effects",
			"the name says that the skill changes something, yet it may be retried and needs no approval")
		if h := m.Run.HTTP; h != nil {
			c.want(!slices.Contains([]string{"PUT", "PATCH", "DELETE"}, h.Method), Warning, "side-effects", "side_effects",
				"a %s request changes something, yet it may be retried and needs no approval", h.Method)
		}
	}
	r := m.Run
	reachesOut := r.HTTP != nil || r.MCP != nil || len(m.RequiredEnvVars) > 0 || len(m.Permissions) > 0
	c.want(!reachesOut || m.FallbackSkill+m.FallbackMessage+m.Handoff != "", Warning, "fallback", "fallback_message",
		"the skill relies on another system; say what the user is told when that is down, or set fallback_skill or handoff")
}

func (c *checker) parameters() {
	properties := gjson.GetBytes(c.m.InputSchema, "properties")
	for name, property := range properties.ForEach {
		field, keywords := "input_schema.properties."+name.Str, property.Map()
		has := func(names ...string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return keywords[name].Exists() })
		}
		c.want(has("description", "$ref"), Warning, "parameters", field, "has no description, so the model guesses what to put in it")
		c.want(keywords["type"].Str != "string" || has("examples", "example", "enum", "const", "default", "format"),
			Warning, "examples", field, "has no examples, so the model guesses its form")
		own, err := schema.Compile([]byte(property.Raw))
		if err != nil {
			continue // it refers to another part of the schema
		}
		for _, keyword := range []string{"examples", "default"} {
			values := []gjson.Result{keywords[keyword]}
			if keyword == "examples" {
				values = keywords[keyword].Array()
			}
			for _, value := range values {
				if value.Type != gjson.Null {
					err := own.Check([]byte(value.Raw))
					c.want(err == nil, Warning, "schemas", field+"."+keyword, "%.60s does not fit its own schema: %v", value.Raw, err)
				}
			}
		}
	}
	for _, name := range gjson.GetBytes(c.m.InputSchema, "required").Array() {
		c.want(!properties.Exists() || properties.Map()[name.Str].Exists(), Warning, "schemas", "input_schema.required",
			"%s is not among the properties, so the model is told nothing about it", name.Str)
	}
}
