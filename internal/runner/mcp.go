package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

// toolError is the code of a failure that a tool reports itself.
const toolError skill.Code = "tool_error"

const unreachable = "the MCP server cannot be reached"

// mcpTool runs one tool of an MCP server.
type mcpTool struct {
	*setup
	server  *mcpServer
	name    string
	release func()
}

func (t *mcpTool) Close() error {
	t.release()
	return nil
}

func (t *mcpTool) Run(ctx context.Context, call *skill.Call) skill.Result {
	conn, err := t.server.acquire(ctx)
	if err != nil {
		return t.fail(ctx, call, skill.ServiceUnavailable, unreachable, withoutURL(err))
	}
	defer t.server.release(conn)

	// The SDK's write to a server that has stopped reading does not end with ctx.
	done := make(chan skill.Result, 1)
	go func(call *skill.Call) { done <- t.call(ctx, conn, call) }(bound(ctx, call))
	var result skill.Result
	select {
	case result = <-done:
	case <-ctx.Done():
		result = interrupted(ctx)
	}
	if result.Code == skill.Timeout {
		conn.retired.Store(true) // the server may be stuck for good
	}
	return result
}

func (t *mcpTool) call(ctx context.Context, conn *mcpConn, call *skill.Call) skill.Result {
	params := &mcp.CallToolParams{Name: t.name, Arguments: call.Arguments, Meta: mcp.Meta{}}
	if call.Context.TraceParent != "" {
		params.Meta["traceparent"] = call.Context.TraceParent
	}
	token, forget := t.server.listen(call)
	defer forget()
	params.SetProgressToken(token)

	ctx, post := watchPost(ctx, t.httpClient())
	result, err := conn.session.CallTool(ctx, params)
	if err == nil {
		return t.accept(t.envelope(result))
	}

	fault, faulted := errors.AsType[*jsonrpc.Error](err)
	switch refusal := post.refusal.Load(); {
	case refusal != nil:
		return t.refused(ctx, call, conn, refusal)
	case conn.flooded.Load():
		conn.retired.Store(true)
		return tooLarge
	case faulted && fault.Code == jsonrpc.CodeInvalidParams:
		return t.accept(skill.Failure(skill.InputInvalid, "%s", fault.Message))
	case t.server.program == nil && !post.connected.Load():
		return t.fail(ctx, call, skill.ServiceUnavailable, unreachable, withoutURL(err))
	}
	return t.fail(ctx, call, skill.ExecutionFailed, "the MCP server gave no result", withoutURL(err))
}

// refused is the failure for an HTTP status outside 2xx.
func (t *mcpTool) refused(ctx context.Context, call *skill.Call, conn *mcpConn, r *refusal) skill.Result {
	cause := gjson.GetBytes(r.body, "error.message").Str
	if r.status/100 == 4 && r.status != http.StatusTooManyRequests {
		if gjson.GetBytes(r.body, "error.code").Int() == jsonrpc.CodeInvalidParams {
			return t.accept(skill.Failure(skill.InputInvalid, "%s", cause))
		}
		conn.retired.Store(true) // it may be the session that is refused
	}
	// The protocol asks for a 404, but many servers answer 400 after a restart.
	if r.status == http.StatusNotFound || r.status == http.StatusBadRequest && r.inSession {
		return t.fail(ctx, call, skill.ServiceUnavailable, "the MCP server has lost the session", cause)
	}
	return t.fail(ctx, call, t.codeFor(r.status, r.header), fmt.Sprintf("the MCP server answered %d", r.status), cause)
}

func (t *mcpTool) envelope(result *mcp.CallToolResult) skill.Result {
	text := contentText(result.Content)
	switch {
	case result.IsError && t.mustNotRepeat():
		// Servers report an exception halfway through a write in just this way.
		return skill.Failure(skill.ExecutionFailed, "%s", cmp.Or(text, "the tool failed"))
	case result.IsError:
		return skill.Failure(toolError, "%s", cmp.Or(text, "the tool failed"))
	case result.StructuredContent == nil || spells(text, result.StructuredContent):
		return skill.OK(asData([]byte(text)))
	}
	return skill.OK(jsonpath.Append(nil, result.StructuredContent))
}

// spells reports whether text is the JSON of value. It is then the better copy, since the SDK
// decodes numbers as float64 and so changes a long id.
func spells(text string, value any) bool {
	var decoded any
	return json.Unmarshal([]byte(text), &decoded) == nil && reflect.DeepEqual(decoded, value)
}

// contentText joins a result's text, and names the parts that are not text.
func contentText(content []mcp.Content) string {
	parts := make([]string, len(content))
	for i, part := range content {
		switch part := part.(type) {
		case *mcp.TextContent:
			parts[i] = part.Text
		case *mcp.ImageContent:
			parts[i] = "[" + part.MIMEType + "]"
		case *mcp.AudioContent:
			parts[i] = "[" + part.MIMEType + "]"
		case *mcp.ResourceLink:
			parts[i] = "[" + part.URI + "]"
		case *mcp.EmbeddedResource:
			if part.Resource != nil {
				parts[i] = cmp.Or(part.Resource.Text, "["+part.Resource.URI+"]")
			}
		}
	}
	return strings.Join(parts, "\n")
}
