package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxNameBytes = 64
	maxTools     = 5000
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// openMCP makes a skill of each of a server's tools.
func openMCP(ctx context.Context, s *setup) ([]Loaded, error) {
	server, err := newMCPServer(s)
	if err != nil {
		return nil, fmt.Errorf("run.mcp: %w", err)
	}
	tools, err := listTools(ctx, server)
	if err != nil {
		server.close()
		return nil, fmt.Errorf("list the MCP server's tools: %s", s.vars.loggable(withoutURL(err)))
	}
	loaded := make([]Loaded, len(tools))
	for i, name := range skillNames(s.manifest.Name, tools) {
		m := toolManifest(*s.manifest, name, tools[i])
		own := *s
		own.manifest = &m
		loaded[i] = Loaded{Manifest: m, Runner: &mcpTool{setup: &own, server: server, name: tools[i].Name, release: server.hold()}}
	}
	return loaded, nil
}

func listTools(ctx context.Context, server *mcpServer) (tools []*mcp.Tool, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := server.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer server.release(conn)

	wanted := server.manifest.Run.MCP.Tools
	var offered []string
	for tool, err := range conn.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if !slices.Contains(offered, tool.Name) && (len(wanted) == 0 || slices.Contains(wanted, tool.Name)) {
			tools = append(tools, tool)
		}
		if offered = append(offered, tool.Name); len(offered) > maxTools {
			return nil, fmt.Errorf("it has over %d", maxTools)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("it has no tool %q, only %s", name, strings.Join(offered, ", "))
		}
	}
	if len(tools) == 0 {
		return nil, errors.New("it has none")
	}
	return tools, nil
}

// skillNames gives each tool the name PREFIX_TOOL, with a hash where that is too long or ambiguous.
func skillNames(prefix string, tools []*mcp.Tool) []string {
	names, uses := make([]string, len(tools)), map[string]int{}
	for i, tool := range tools {
		names[i] = prefix + "_" + strings.Trim(notInNames.ReplaceAllString(tool.Name, "_"), "_")
		uses[names[i]]++
	}
	for i, name := range names {
		exact := prefix + "_" + tools[i].Name
		if len(name) > maxNameBytes || uses[name] > 1 && name != exact {
			sum := sha256.Sum256([]byte(exact))
			names[i] = fmt.Sprintf("%.*s_%x", maxNameBytes-9, name, sum[:4])
		}
	}
	return names
}

func toolManifest(m skill.Manifest, name string, tool *mcp.Tool) skill.Manifest {
	m.Name = name
	m.Description = cmp.Or(strings.TrimSpace(tool.Description), tool.Name+": "+m.Description)
	m.Summary, m.Aliases, m.Tests = "", nil, nil // they speak of one skill
	if tool.InputSchema != nil {
		m.InputSchema = jsonpath.Append(nil, tool.InputSchema)
	}
	if tool.OutputSchema != nil {
		m.OutputSchema = jsonpath.Append(nil, tool.OutputSchema)
	}
	hints := tool.Annotations
	if hints == nil || !m.Run.MCP.TrustHints || !m.Effectful() {
		return m
	}
	if !hints.ReadOnlyHint {
		m.Idempotent = m.Idempotent || hints.IdempotentHint
		return m
	}

	// The tool only reads, so what guards a write is dropped.
	effect := skill.NoOp
	if m.SideEffects.Has(skill.Costly) {
		effect = skill.Costly
	}
	m.SideEffects, m.Permissions, m.OncePer = skill.Effects{effect}, nil, nil
	m.CancelPolicy, m.RollbackSkill = skill.CancelDiscard, ""
	if m.Approval == nil || len(m.Approval.Roles) == 0 {
		m.Approval = &skill.Approval{None: true}
	}
	return m
}
