package serve

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
)

// Call is one tool call. Arguments is sent as written, valid JSON or not.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Reply is a model's answer: calls if it has any, or else text.
type Reply struct {
	Text  string
	Calls []Call
	Usage event.Usage
}

const (
	plainStart = `{"id":"c1","created":1,"object":"chat.completion","choices":[{"index":0,"message":`
	chunkStart = `data: {"id":"c1","created":1,"object":"chat.completion.chunk","choices":[{"index":0,"delta":`
)

// Write sends the reply as one JSON object, or as a stream with a chunk for each word.
func (r Reply) Write(w http.ResponseWriter, stream bool) {
	b, contentType, finish := make([]byte, 0, 1024), "application/json", "stop"
	if len(r.Calls) > 0 {
		finish = "tool_calls"
	}
	switch {
	case !stream:
		b = r.appendMessage(append(b, plainStart...))
	case len(r.Calls) > 0:
		b = append(r.appendMessage(append(b, chunkStart...)), "}]}\n\n"...)
	default:
		for word := range strings.SplitAfterSeq(r.Text, " ") {
			b = append(Reply{Text: word}.appendMessage(append(b, chunkStart...)), "}]}\n\n"...)
		}
	}
	if stream {
		b, contentType = append(b, chunkStart+"{}"...), "text/event-stream"
	}
	b = fmt.Appendf(b, `,"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		finish, r.Usage.PromptTokens, r.Usage.CompletionTokens, r.Usage.TotalTokens)
	if stream {
		b = append(b, "\n\ndata: [DONE]\n\n"...)
	}
	write(w, http.StatusOK, contentType, b)
}

func (r Reply) appendMessage(b []byte) []byte {
	b = append(b, `{"role":"assistant","content":`...)
	if len(r.Calls) == 0 {
		return append(gjson.AppendJSONString(b, r.Text), '}')
	}
	b = append(b, `null,"tool_calls":[`...)
	for i, call := range r.Calls {
		b = fmt.Appendf(b, `{"index":%d,"id":"call_%[1]d","type":"function","function":{"name":`, i)
		b = append(gjson.AppendJSONString(b, call.Name), `,"arguments":`...)
		b = append(gjson.AppendJSONString(b, call.Arguments), "}},"...)
	}
	return append(b[:len(b)-1], "]}"...)
}

// Error sends an error in OpenAI's shape.
func Error(w http.ResponseWriter, status int, message string) {
	write(w, status, "application/json", append(gjson.AppendJSONString([]byte(`{"error":{"message":`), message), "}}"...))
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no answer
}
