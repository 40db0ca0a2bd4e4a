package manifest

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/workflow"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// origin is a URL up to its path, with or without its scheme.
	origin = regexp.MustCompile(`^([A-Za-z]+://)?[^/?#]*`)
)

func kinds(r skill.Run) (n int) {
	for _, set := range []bool{
		r.Builtin != "", r.HTTP != nil, r.Command != nil, r.Process != nil, r.Python != "", r.MCP != nil, r.Instructions != "", r.Steps != nil,
	} {
		if set {
			n++
		}
	}
	return n
}

func (c *checker) run(m *skill.Manifest) {
	r := m.Run
	c.Want(kinds(r) == 1, "run", "needs exactly one of builtin, http, command, process, python, mcp, instructions and steps")
	c.Want(r.Reply == "" || r.Steps != nil, "run.reply", "goes with steps")
	c.Want(r.Instructions == "" || filepath.IsLocal(r.Instructions), "run.instructions", "must be a file in the skill's folder")
	c.argv("run.command", r.Command)
	c.argv("run.process", r.Process)
	for _, name := range m.RequiredEnvVars {
		c.Want(variableName.MatchString(name), "required_env_vars", "must list names alone, such as SHOP_URL")
	}
	switch {
	case r.HTTP != nil:
		c.http(m, r.HTTP)
	case r.MCP != nil:
		c.mcp(m, r.MCP)
		c.Want(!m.DryRun, "dry_run", "an MCP server cannot be told of a dry run, so a shadow call would run its tools for real")
	case r.Steps != nil:
		c.steps(m)
	}
}

func (c *checker) argv(field string, argv []string) {
	c.Want(argv == nil || len(argv) > 0 && argv[0] != "", field, "must start with the program to run")
}

func (c *checker) http(m *skill.Manifest, h *skill.HTTP) {
	c.url("run.http.url", h.URL)
	oneOf(c, "run.http.method", h.Method, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
	templates := func(field string, texts ...string) {
		c.variables(m, field, texts...)
		c.arguments(m, field, texts...)
	}
	templates("run.http.url", h.URL)
	templates("run.http.headers", slices.Sorted(maps.Values(h.Headers))...)
	templates("run.http.body", jsonpath.Strings(h.Body)...)
}

func (c *checker) mcp(m *skill.Manifest, server *skill.MCP) {
	c.Want((server.Command == nil) != (server.URL == ""), "run.mcp", "needs either command or url")
	c.argv("run.mcp.command", server.Command)
	if server.URL != "" {
		c.url("run.mcp.url", server.URL)
	}
	c.variables(m, "run.mcp.url", server.URL)
	c.variables(m, "run.mcp.command", server.Command...)
	c.variables(m, "run.mcp.headers", slices.Sorted(maps.Values(server.Headers))...)
}

// url never quotes the address, which may hold a password.
func (c *checker) url(field, address string) {
	start := origin.FindString(address)
	if len(jsonpath.Placeholders(start, "arguments", "context")) > 0 {
		c.Want(false, field, "a placeholder may not be in the host; put a / before it")
		return
	}
	if strings.HasPrefix(start, "${") {
		return
	}
	u, err := url.Parse(yamlfile.Variable.ReplaceAllString(start, "1"))
	c.Want(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", field,
		"must start with http://HOST, https://HOST or ${VARIABLE}")
}

func (c *checker) variables(m *skill.Manifest, field string, texts ...string) {
	for _, text := range texts {
		for _, match := range yamlfile.Variable.FindAllStringSubmatch(text, -1) {
			c.Want(slices.Contains(m.RequiredEnvVars, match[1]), field, "uses %s; add %s to required_env_vars", match[0], match[1])
		}
	}
}

// arguments refuses a placeholder for an argument that the schema does not have.
func (c *checker) arguments(m *skill.Manifest, field string, texts ...string) {
	in := shapeOf(m.InputSchema)
	for _, text := range texts {
		for _, path := range jsonpath.Placeholders(text, "arguments") {
			_, ok := in.at(jsonpath.Split(path)[1:])
			c.Want(ok, field, "{%s} is not in input_schema", path)
		}
	}
}

func (c *checker) steps(m *skill.Manifest) {
	if err, ok := errors.AsType[*workflow.Error](workflow.Check(m.Run.Steps, m.Run.Reply)); ok {
		c.Want(false, "run."+err.Field, "%v", err)
	}
	for _, t := range workflowTemplates(m) {
		c.arguments(m, t.field, t.texts...)
	}
	const misplaced = "belongs on the skills that the steps call"
	c.Want(len(m.OncePer) == 0, "once_per", misplaced)
	c.Want(m.Cache == 0, "cache_seconds", misplaced)
	c.Want(!m.Idempotent, "idempotent", misplaced)
}

// templates are the texts of one field that may hold placeholders.
type templates struct {
	field string
	texts []string
}

func workflowTemplates(m *skill.Manifest) []templates {
	found := []templates{{"run.reply", []string{m.Run.Reply}}}
	for i, step := range m.Run.Steps {
		found = append(found, templates{fmt.Sprintf("run.steps.%d.prompt", i), []string{step.Prompt}})
	}
	for _, a := range actions(m) {
		found = append(found, templates{a.field + ".arguments", jsonpath.Strings(a.Arguments)})
	}
	return found
}
