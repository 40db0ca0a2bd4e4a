package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
)

const maxCalls = 1024

// draftCall is a tool call as the provider wrote it, perhaps in fragments.
type draftCall struct {
	index, id, name, extra string
	arguments              strings.Builder
}

func (r *reply) addCall(fragment gjson.Result, chunk bool) error {
	var index, id, name, arguments, extra string
	for key, value := range fragment.ForEach {
		switch key.Str {
		case "index":
			index = value.String()
		case "id":
			id = value.String()
		case "function":
			name, arguments = value.Get("name").Str, value.Get("arguments").String() // an object gives its JSON
		case "extra_content":
			if value.IsObject() {
				extra = value.Raw
			}
		}
	}
	if id == "" && name == "" && arguments == "" && extra == "" {
		return nil
	}
	var draft *draftCall
	if chunk {
		draft = r.continued(index, id)
		if draft == nil && name == "" && arguments != "" {
			draft = r.continued(index, "") // each piece of the arguments may come under a new id
		}
	}
	if draft != nil && name != "" && draft.endsBefore(name, arguments) {
		if draft.id != "" && name == draft.name && sameJSON(arguments, draft.arguments.String()) {
			return nil // the whole call once more
		}
		draft = nil
	}
	if draft == nil {
		if len(r.calls) == maxCalls {
			return &failure{kind: refused, what: fmt.Sprintf("the answer has over %d tool calls", maxCalls)}
		}
		draft = &draftCall{index: index, id: id}
		r.calls = append(r.calls, draft)
	}
	if name != draft.name {
		draft.name += name
	}
	if arguments != "" && draft.arguments.String() == "{}" && trimStart(arguments) != "" {
		draft.arguments.Reset() // a placeholder that came before the real arguments
	}
	draft.arguments.WriteString(arguments)
	draft.id, draft.extra = cmp.Or(draft.id, id), cmp.Or(extra, draft.extra)
	return nil
}

// continued finds the call that a streamed fragment belongs to, or nil if it starts one.
func (r *reply) continued(index, id string) *draftCall {
	for _, draft := range slices.Backward(r.calls) {
		if (index == "" || index == draft.index) && (id == "" || id == draft.id || draft.id == "" && draft.name == "") {
			return draft
		}
	}
	return nil
}

// endsBefore tells calls apart when neither index nor id does: a named fragment starts another
// call if this one's arguments are whole and it brings another name or new arguments.
func (d *draftCall) endsBefore(name, arguments string) bool {
	sofar, renamed := d.arguments.String(), d.name != "" && name != d.name
	if sofar == "" {
		return renamed && d.id == "" // under an id, it is more of the name
	}
	another := renamed || strings.HasPrefix(arguments, "{") && (sofar != "{}" || d.id == "")
	return another && strings.HasSuffix(strings.TrimSpace(sofar), "}") && validJSON(sofar)
}

// sameJSON passes over spacing, escapes and the order of fields, which change when a server encodes a call again.
func sameJSON(a, b string) bool {
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return value
	}
	return validJSON(a) && validJSON(b) && reflect.DeepEqual(decode(a), decode(b))
}

var unusableInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// call repairs the draft. If the answer was cut during this call, no arguments does not mean {}.
func (d *draftCall) call(tools []chat.Tool, cut bool) chat.Call {
	c := chat.Call{Name: strings.TrimSpace(d.name)}
	c.Arguments, c.Broken = readArguments(d.arguments.String(), cut)
	if d.extra != "" {
		c.Extra = json.RawMessage(d.extra)
	}
	if !offered(tools, c.Name) {
		// Providers refuse a history that holds a malformed name, even one that their model wrote.
		if name := cmp.Or(unusableInName.ReplaceAllString(fmt.Sprintf("%.64s", c.Name), "_"), "unnamed"); name != c.Name {
			c.Name, c.Arguments, c.Broken = name, json.RawMessage("{}"), fmt.Sprintf("%.64q is not the name of a skill", c.Name)
		}
	}
	return c
}

func offered(tools []chat.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(t chat.Tool) bool { return t.Name == name })
}

// readArguments removes outer wrapping, and never guesses at what is inside.
func readArguments(text string, cut bool) (arguments json.RawMessage, broken string) {
	text = unfenced(strings.TrimSpace(text))
	for strings.HasPrefix(text, `"`) && validJSON(text) {
		text = unfenced(strings.TrimSpace(gjson.Parse(text).Str))
	}
	valid := validJSON(text)
	switch {
	case valid && text[0] == '{':
		return json.RawMessage(text), ""
	case cut && !valid:
		broken = "the arguments were cut short at the token limit"
	case text == "" || text == "null":
	case valid:
		broken = "the arguments are not a JSON object"
	default:
		broken = fmt.Sprintf("the arguments are cut short, not valid JSON, or nested over %d levels deep", event.MaxDepth)
	}
	return json.RawMessage("{}"), broken
}
