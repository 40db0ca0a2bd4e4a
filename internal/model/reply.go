package model

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
)

// reply gathers what a model says. A plain reply is treated as a stream of one chunk.
type reply struct {
	typist    *typist // nil unless streaming
	content   strings.Builder
	calls     []*draftCall
	reasoning reasoning
	finish    string
	usage     event.Usage
	hasChoice bool
}

// merge reads the fields that we use from valid JSON, whatever their types and order.
func (r *reply) merge(text string, chunk bool) error {
	body := gjson.Parse(strings.ToValidUTF8(text, "\ufffd"))
	if body.IsArray() {
		body = body.Get("0")
	}
	var choice gjson.Result
	failed := false
	for key, value := range body.ForEach {
		switch key.Str {
		case "choices":
			choice = value.Get("0")
		case "usage":
			r.setUsage(value)
		case "error":
			failed = failed || isFault(value)
		case "object", "type":
			failed = failed || value.Str == "error"
		}
	}
	if failed || !choice.Exists() && body.Get("message").Str != "" {
		return providerFailure(0, body.Raw)
	}
	var message gjson.Result
	for key, value := range choice.ForEach {
		switch key.Str {
		case "delta", "message":
			if (key.Str == "delta") == chunk || !message.Exists() {
				message = value
			}
		case "finish_reason":
			r.finish = cmp.Or(strings.ToLower(value.Str), r.finish)
		case "error":
			failed = isFault(value)
		}
	}
	if failed || r.finish == "error" {
		return providerFailure(0, choice.Raw)
	}
	r.hasChoice = r.hasChoice || choice.IsObject()
	return r.mergeMessage(message, chunk)
}

func (r *reply) mergeMessage(message gjson.Result, chunk bool) error {
	for key, value := range message.ForEach {
		switch key.Str {
		case "content", "refusal":
			r.addContent(value)
		case "tool_calls":
			for _, fragment := range value.Array() {
				if err := r.addCall(fragment, chunk); err != nil {
					return err
				}
			}
		default:
			r.reasoning.add(key.Str, value)
		}
	}
	if chunk {
		r.typist.follow(r.content.String())
	}
	return nil
}

func (r *reply) addContent(content gjson.Result) {
	r.content.WriteString(content.Str)
	if content.Type != gjson.JSON {
		return
	}
	for _, part := range content.Array() {
		r.content.WriteString(part.Str)
		if kind := part.Get("type").Str; kind == "text" || kind == "output_text" {
			r.content.WriteString(part.Get("text").Str)
		}
	}
}

// setUsage keeps the latest count, as some servers send a running total with every chunk.
func (r *reply) setUsage(usage gjson.Result) {
	count := func(key string) int { return int(min(max(usage.Get(key).Int(), 0), 1<<29)) }
	prompt, completion := count("prompt_tokens"), count("completion_tokens")
	if total := max(count("total_tokens"), prompt+completion); total > 0 {
		r.usage = event.Usage{PromptTokens: prompt, CompletionTokens: completion, TotalTokens: total}
	}
}

// message repairs the whole reply. Beside an unfinished failure it returns the partial text.
func (r *reply) message(req *Request, promptCalls bool, endpoint string) (chat.Message, error) {
	m := chat.Message{Role: chat.Assistant, Text: withoutThoughts(r.content.String())}
	cut := r.finish == "length" || r.finish == "model_length" || r.finish == "max_tokens"
	filtered := r.finish == "content_filter"
	for i, draft := range r.calls {
		m.Calls = append(m.Calls, draft.call(req.Tools, (cut || filtered) && i == len(r.calls)-1))
	}
	if len(m.Calls) == 0 && len(req.Tools) > 0 {
		if m.Calls = callsInText(m.Text, req.Tools, promptCalls); m.Calls != nil {
			m.Text = ""
		}
	}
	switch {
	case len(m.Calls) > 0:
	case cut:
		return m, &failure{kind: unfinished, what: "the answer was cut off at the token limit (finish_reason length)"}
	case filtered:
		return m, &failure{kind: unfinished, what: "the provider's filter stopped the answer (finish_reason content_filter)"}
	case !r.hasChoice:
		return m, &failure{kind: fluke, what: "the reply has no choices"}
	case m.Text == "":
		return m, &failure{kind: fluke, what: "the answer is empty"}
	case len(req.OutputSchema) > 0:
		m.Text = unfenced(m.Text)
	}
	m.Echo = r.reasoning.echo(endpoint, m.Calls)
	return m, nil
}
