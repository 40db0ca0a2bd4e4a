package model

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
)

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	callOpen, callClose   = "<tool_call>", "</tool_call>"
	fence                 = "```"
)

// callWrappers may stand between calls that are written as text. Longer ones come first.
var callWrappers = []string{callOpen, callClose, "[TOOL_CALLS]", "<|python_tag|>", "```tool_call", "```json", "```JSON", fence}

func trimStart(text string) string { return strings.TrimLeftFunc(text, unicode.IsSpace) }

// withoutThoughts strips leading reasoning. Its opening tag may have been part of the prompt.
func withoutThoughts(text string) string {
	text = trimStart(text)
	if before, after, closed := strings.Cut(text, thinkClose); closed && !quotesTag(before) {
		text = trimStart(after)
	}
	for strings.HasPrefix(text, thinkOpen) {
		_, after, _ := strings.Cut(text, thinkClose)
		text = trimStart(after)
	}
	return text
}

// quotesTag reports whether a closing tag that follows this text is part of an answer or a call.
func quotesTag(before string) bool {
	return strings.Contains(before, thinkOpen) || strings.Count(before, "`")%2 == 1 || before != "" && mayBeJSON(before)
}

// unfenced returns what is inside a text that is one Markdown code block.
func unfenced(text string) string {
	inner, opened := strings.CutPrefix(text, fence)
	inner, closed := strings.CutSuffix(strings.TrimSpace(inner), fence)
	if !opened || !closed {
		return text
	}
	if len(inner) >= 4 && strings.EqualFold(inner[:4], "json") {
		inner = inner[4:]
	}
	return strings.TrimSpace(inner)
}

// mayBeJSON reports whether a text that starts so could turn out to be calls or a fenced JSON answer.
func mayBeJSON(start string) bool {
	start = strings.Join(strings.Fields(start[:min(len(start), 64)]), "")
	for _, plain := range []string{fence + "{", fence + "[", "[{", "{"} {
		if agree(start, plain) {
			return true
		}
	}
	return slices.ContainsFunc(callWrappers, func(w string) bool { return w != fence && agree(start, w) })
}

// agree reports whether one text starts with the other.
func agree(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// callsInText returns nil unless the text is nothing but calls to offered tools. A model that was
// told to write calls (prompted) may also get a name wrong inside the tags, and is told so.
func callsInText(text string, tools []chat.Tool, prompted bool) (calls []chat.Call) {
	tagged := false
	for text = trimStart(text); text != ""; text = trimStart(text) {
		if i := slices.IndexFunc(callWrappers, func(w string) bool { return strings.HasPrefix(text, w) }); i >= 0 {
			tagged = callWrappers[i] == callOpen || tagged && callWrappers[i] != callClose
			text = text[len(callWrappers[i]):]
			continue
		}
		if text[0] != '{' && text[0] != '[' {
			return nil
		}
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(text)).Decode(&raw) != nil {
			block, rest, _ := strings.Cut(text, callClose)
			name := gjson.Get(block, "name").Str
			if !tagged || !offered(tools, name) || len(calls) == maxCalls {
				return nil
			}
			calls = append(calls, chat.Call{Name: name, Arguments: json.RawMessage("{}"), Broken: "the call is cut short or not valid JSON"})
			text, tagged = rest, false
			continue
		}
		text = text[len(raw):]
		list := gjson.ParseBytes(raw)
		if inner := list.Get("tool_calls"); inner.IsArray() {
			list = inner
		}
		for _, value := range list.Array() {
			draft := writtenCall(value, tagged)
			if draft == nil || len(calls) == maxCalls || !offered(tools, draft.name) && (!prompted || !tagged) {
				return nil
			}
			calls = append(calls, draft.call(tools, false))
		}
	}
	return calls
}

// writtenCall is nil for an object that holds anything but a call, such as a tool's description.
func writtenCall(value gjson.Result, tagged bool) *draftCall {
	if function := value.Get("function"); function.IsObject() {
		value = function
	}
	draft, hasArguments := new(draftCall), false
	for key, field := range value.ForEach {
		switch key.Str {
		case "name":
			draft.name = field.Str
		case "arguments", "parameters", "args":
			hasArguments = true
			draft.arguments.WriteString(field.String())
		case "id", "type":
		default:
			return nil
		}
	}
	if draft.name == "" || !hasArguments && !tagged {
		return nil
	}
	return draft
}
