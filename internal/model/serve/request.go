// Package serve is the server's side of chat completions, for the models that skillbus fakes.
package serve

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/chat"
)

const maxRequestBytes = 32 << 20

// Request is what a fake model needs to know of a chat request.
type Request struct {
	Stream  bool
	User    string   // the last user message
	Round   int      // how many times the model has called tools since
	Results []Result // what those calls gave
	tools   gjson.Result
}

// Result is the answer to one tool call.
type Result struct{ Tool, Arguments, Text string }

// Body reads the body of a chat request. It answers any other request itself, and returns false.
func Body(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		Error(w, http.StatusNotFound, "only POST /chat/completions is served")
		return nil, false
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxRequestBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBytes)); err != nil {
		Error(w, http.StatusRequestEntityTooLarge, err.Error())
		return nil, false
	}
	return body.Bytes(), true
}

// Parse finds the current turn. Like OpenAI, it refuses a history whose calls and results do not pair up.
func Parse(body []byte) (Request, error) {
	var r Request
	err := errors.New("messages is required")
	for key, value := range gjson.ParseBytes(body).ForEach {
		switch key.Str {
		case "stream":
			r.Stream = value.Bool()
		case "tools":
			r.tools = value
		case "messages":
			err = r.readMessages(value)
		}
	}
	return r, err
}

func (r *Request) readMessages(messages gjson.Result) error {
	type call struct {
		id, name  string
		arguments gjson.Result
	}
	var open []call
	find := func(id string) int { return slices.IndexFunc(open, func(c call) bool { return c.id == id }) }
	for _, m := range messages.ForEach {
		role := chat.Role(m.Get("role").Str)
		if role != chat.ToolResult && len(open) > 0 {
			break
		}
		switch role {
		case chat.User:
			r.User, r.Round, r.Results = m.Get("content").String(), 0, r.Results[:0]
		case chat.Assistant:
			for _, c := range m.Get("tool_calls").ForEach {
				id := c.Get("id").Str
				if id == "" || find(id) >= 0 {
					return fmt.Errorf("tool call id %q is empty or repeated", id)
				}
				open = append(open, call{id, c.Get("function.name").Str, c.Get("function.arguments")})
			}
			if len(open) > 0 {
				r.Round++
			}
		case chat.ToolResult:
			id := m.Get("tool_call_id").Str
			i := find(id)
			if i < 0 {
				return fmt.Errorf("tool message %q answers no open call", id)
			}
			r.Results = append(r.Results, Result{open[i].name, open[i].arguments.String(), m.Get("content").String()})
			open = slices.Delete(open, i, i+1)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("%d tool calls have no tool message", len(open))
	}
	return nil
}

// Tools lists the tools on offer.
func (r Request) Tools() (tools []chat.Tool) {
	for _, f := range r.tools.Get("#.function").ForEach {
		tools = append(tools, chat.Tool{Name: f.Get("name").Str, Description: f.Get("description").Str, Schema: []byte(f.Get("parameters").Raw)})
	}
	return tools
}
