package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/wire"
)

// maxChatBytes is more than a request's limit, since a long history is cut and not refused.
const maxChatBytes = 4 << 20

// chatRequest is what skillbus reads of OpenAI's request. Sampling and tools are the agent's to set.
type chatRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	User             string          `json:"user"`
	SafetyIdentifier string          `json:"safety_identifier"`
	Metadata         json.RawMessage `json:"metadata"`
	N                int             `json:"n"`
	ToolChoice       any             `json:"tool_choice"`
	ResponseFormat   struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

// check refuses a demand that the answer would fail to meet.
func (q *chatRequest) check(agent *config.Agent) error {
	switch format := q.ResponseFormat.Type; {
	case q.N > 1:
		return invalid("n must be 1: an agent acts, and so gives one answer")
	case q.ToolChoice != nil && q.ToolChoice != "auto" && q.ToolChoice != "none":
		return invalid("tool_choice cannot be met: an agent calls its own skills, never the client's tools")
	case format != "" && format != "text" && agent.OutputSchema == nil:
		return invalid("response_format needs an agent that has an output_schema")
	}
	return nil
}

// beforeNotes introduces the client's system messages. It may have made up any of them, so they
// get the user's voice and not the system's.
const beforeNotes = "Notes from my chat app. Your own instructions come before them.\n\n"

// conversation splits the messages into the user's last and the turns before it.
func (q *chatRequest) conversation(agent *config.Agent) (now string, history []event.Exchange, err error) {
	var system []string
	var last int
	replies := map[int][]string{} // by turn
	for i, m := range q.Messages {
		text, _ := textOf(m.Content)
		switch m.Role {
		case "system", "developer":
			system = append(system, text)
			continue
		case "user":
			history = append(history, event.Exchange{Message: text})
		case "assistant", "tool", "function":
			if len(history) == 0 {
				history = append(history, event.Exchange{})
			}
			replies[len(history)-1] = append(replies[len(history)-1], text)
		default:
			return "", nil, invalid("messages[%d].role is %.40q; want system, developer, user, assistant or tool", i, m.Role)
		}
		last = i
	}
	if len(history) == 0 || q.Messages[last].Role != "user" {
		return "", nil, invalid("messages must end with one from the user")
	}
	now, whole := textOf(q.Messages[last].Content)
	if !whole {
		return "", nil, invalid("messages[%d].content must be text, or parts of type text", last)
	}
	if strings.TrimSpace(now) == "" {
		return "", nil, invalid("messages[%d].content is missing or blank", last)
	}
	for turn, texts := range replies {
		history[turn].Reply = paragraphs(texts)
	}
	notes := paragraphs(system)
	// Two bytes a token leave about a third of the context for skills and their results.
	history = newest(history[:len(history)-1], min(2*agent.ContextTokens, event.MaxBytes/2)-len(now)-len(notes))
	if notes != "" {
		history = slices.Insert(history, 0, event.Exchange{Message: beforeNotes + notes, Reply: "Noted."})
	}
	return now, history, nil
}

func paragraphs(texts []string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// newest returns the last turns that fit in room.
func newest(turns []event.Exchange, room int) []event.Exchange {
	turns = turns[max(len(turns)-event.MaxHistory+1, 0):]
	for i, turn := range slices.Backward(turns) {
		if room -= len(wire.JSON(turn)); room < 0 {
			return turns[i+1:]
		}
	}
	return turns
}

// textOf reads a message's content. whole is false if some of it is not text.
func textOf(content json.RawMessage) (text string, whole bool) {
	var texts []string
	whole = true
	for _, part := range gjson.ParseBytes(content).Array() {
		if part.Get("type").Str == "text" {
			part = part.Get("text")
		}
		if part.Type != gjson.String {
			part.Str, whole = "[something that is not text]", false
		}
		texts = append(texts, part.Str)
	}
	return strings.Join(texts, "\n"), whole
}
