package model

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
)

// reasoning gathers the fields that a provider wants back with the next request.
type reasoning struct {
	texts   map[string]*strings.Builder
	details [][]gjson.Result // each entry of reasoning_details, in its fragments
	extra   string
}

func (r *reasoning) add(field string, value gjson.Result) {
	switch {
	case (field == "reasoning_content" || field == "reasoning") && value.Type == gjson.String:
		if r.texts == nil {
			r.texts = map[string]*strings.Builder{}
		}
		if r.texts[field] == nil {
			r.texts[field] = new(strings.Builder)
		}
		r.texts[field].WriteString(value.Str)
	case field == "extra_content" && value.IsObject():
		r.extra = value.Raw
	case field == "reasoning_details" && value.IsArray():
		for i, detail := range value.Array() {
			if last := len(r.details) - 1; i == 0 && last >= 0 && continues(r.details[last], detail) {
				r.details[last] = append(r.details[last], detail)
			} else {
				r.details = append(r.details, []gjson.Result{detail})
			}
		}
	}
}

// continues reports whether a streamed detail is more of the same text. A signature covers the
// whole text and ends it, so the fragments cannot go back one by one.
func continues(fragments []gjson.Result, next gjson.Result) bool {
	last, kind := fragments[len(fragments)-1], next.Get("type").Str
	return (kind == "reasoning.text" || kind == "reasoning.summary") && kind == last.Get("type").Str &&
		next.Get("index").Raw == last.Get("index").Raw && last.Get("signature").Str == ""
}

func joinDetail(fragments []gjson.Result) json.RawMessage {
	if len(fragments) == 1 {
		return json.RawMessage(fragments[0].Raw)
	}
	textKey := strings.TrimPrefix(fragments[0].Get("type").Str, "reasoning.")
	fields := map[string]json.RawMessage{}
	var text strings.Builder
	for _, fragment := range fragments {
		for key, value := range fragment.ForEach {
			if key.Str == textKey {
				text.WriteString(value.Str)
			} else if value.String() != "" || fields[key.Str] == nil {
				fields[key.Str] = json.RawMessage(value.Raw)
			}
		}
	}
	fields[textKey] = appendString(nil, text.String())
	joined, _ := json.Marshal(fields) // every value is part of a reply that was found valid
	return joined
}

// echo is nil when nothing has to go back.
func (r *reasoning) echo(endpoint string, calls []chat.Call) *chat.Echo {
	if r.texts == nil && r.details == nil && r.extra == "" && !slices.ContainsFunc(calls, func(c chat.Call) bool { return c.Extra != nil }) {
		return nil
	}
	fields := map[string]json.RawMessage{}
	for name, text := range r.texts {
		fields[name] = appendString(nil, text.String())
	}
	if r.extra != "" {
		fields["extra_content"] = json.RawMessage(r.extra)
	}
	if r.details != nil {
		list := []byte{'['}
		for _, fragments := range r.details {
			list = append(append(list, joinDetail(fragments)...), ',')
		}
		fields["reasoning_details"] = closeList(list)
	}
	return &chat.Echo{Endpoint: endpoint, Fields: fields}
}
