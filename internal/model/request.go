package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	quick "github.com/segmentio/encoding/json"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
)

// form is what all of a client's plain, or streamed, requests have in common.
type form struct {
	blank   *http.Request
	opening []byte
}

func (c *Client) formFor(r *Request) *form {
	if r.OnText != nil {
		return &c.stream
	}
	return &c.plain
}

// opening is the start of every request body, up to its first message.
func (e Endpoint) opening(stream bool) ([]byte, error) {
	fields := map[string]any{"model": e.Model}
	setIfGiven(fields, "temperature", e.Temperature)
	setIfGiven(fields, "top_p", e.TopP)
	setIfGiven(fields, "max_tokens", e.MaxTokens)
	setIfGiven(fields, "max_completion_tokens", e.MaxCompletionTokens)
	setIfGiven(fields, "reasoning_effort", e.ReasoningEffort)
	fields["stream"], fields["stream_options"] = true, map[string]bool{"include_usage": true}
	maps.Copy(fields, e.ExtraBody)
	maps.DeleteFunc(fields, func(key string, value any) bool {
		return value == nil || !stream && (key == "stream" || key == "stream_options")
	})
	object, err := json.Marshal(fields)
	if err != nil {
		return nil, fmt.Errorf("extra_body is not JSON: %w", err)
	}
	return append(object[:len(object)-1], `,"messages":[`...), nil
}

func setIfGiven[T comparable](fields map[string]any, key string, value T) {
	if value != *new(T) {
		fields[key] = value
	}
}

// appendBody writes the request body in one pass.
func (c *Client) appendBody(b []byte, r *Request, messages []chat.Message) []byte {
	tools := r.Tools
	if c.endpoint.ToolCalls == PromptCalls {
		messages, tools = withInstruction(callsAsText(messages), describeTools(tools)), nil
	}
	messages = withInstruction(messages, describeOutput(r.OutputSchema))
	b = append(b, c.formFor(r).opening...)
	for i := range messages {
		b = c.appendMessage(b, &messages[i])
	}
	b = closeList(b)
	if len(tools) > 0 {
		b = append(b, `,"tools":[`...)
		for _, tool := range tools {
			b = append(appendTool(append(b, `{"type":"function","function":`...), tool), "},"...)
		}
		b = closeList(b)
	}
	return append(b, '}')
}

func (c *Client) appendMessage(b []byte, m *chat.Message) []byte {
	if m.Role == chat.Assistant && m.Text == "" && len(m.Calls) == 0 {
		return b
	}
	b = append(append(append(b, `{"role":"`...), m.Role...), `","content":`...)
	switch {
	case m.Role == chat.ToolResult:
		b = appendString(b, cmp.Or(m.Text, "(no output)"))
		b = appendString(append(b, `,"tool_call_id":`...), m.CallID)
	case m.Text == "" && len(m.Calls) > 0:
		b = append(b, "null"...)
	default:
		b = appendString(b, m.Text)
	}
	echo := m.Echo != nil && m.Echo.Endpoint == c.identity
	if echo {
		for _, name := range slices.Sorted(maps.Keys(m.Echo.Fields)) { // a steady order keeps prompt caches warm
			b = append(append(appendString(append(b, ','), name), ':'), m.Echo.Fields[name]...)
		}
	}
	if len(m.Calls) > 0 {
		b = append(b, `,"tool_calls":[`...)
		for i := range m.Calls {
			b = appendCall(b, &m.Calls[i], echo)
		}
		b = closeList(b)
	}
	return append(b, "},"...)
}

func appendCall(b []byte, call *chat.Call, echo bool) []byte {
	b = appendString(append(b, `{"id":`...), call.ID)
	b = appendString(append(b, `,"type":"function","function":{"name":`...), call.Name)
	b = append(appendString(append(b, `,"arguments":`...), argumentsOf(call)), '}')
	if echo && len(call.Extra) > 0 {
		b = append(append(b, `,"extra_content":`...), call.Extra...)
	}
	return append(b, "},"...)
}

func argumentsOf(call *chat.Call) string { return cmp.Or(string(call.Arguments), "{}") }

// appendTool gives the schema the type and properties that strict servers insist on.
func appendTool(b []byte, tool chat.Tool) []byte {
	b = appendString(append(b, `{"name":`...), tool.Name)
	b = appendString(append(b, `,"description":`...), tool.Description)
	b = append(b, `,"parameters":{`...)
	schema := strings.TrimSpace(string(tool.Schema))
	if len(schema) < 2 || schema[0] != '{' {
		schema = "{}"
	}
	if !gjson.Get(schema, "type").Exists() {
		b = append(b, `"type":"object",`...)
	}
	if !gjson.Get(schema, "properties").Exists() {
		b = append(b, `"properties":{},`...)
	}
	b = append(b, strings.TrimSpace(schema[1:len(schema)-1])...)
	return append(trimComma(b), "}}"...)
}

func closeList(b []byte) []byte { return append(trimComma(b), ']') }

func trimComma(b []byte) []byte {
	if b[len(b)-1] == ',' {
		return b[:len(b)-1]
	}
	return b
}

func appendString(b []byte, s string) []byte { return quick.AppendEscape(b, s, 0) }
