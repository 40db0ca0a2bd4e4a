// Package modeltest is a scripted OpenAI-compatible model for tests and benchmarks.
//
// The last user message decides the answers:
//
//	calc N          two parallel calculate calls (N*4 and N+1), then a 40-word answer
//	script {JSON}   the rounds of a Script, then an answer
//	anything else   an answer at once
//
// An answer is "results: " and the turn's tool results joined by " | ", then some filler, so that
// a test can check what the model was shown. Every reply reports Usage.
package modeltest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/serve"
)

// Usage is what every reply says that it cost.
var Usage = event.Usage{PromptTokens: 100, CompletionTokens: 40, TotalTokens: 140}

// Call is one tool call. Its Arguments are sent as written, valid JSON or not.
type Call = serve.Call

// Script lists the tool calls of each round of one turn.
type Script struct {
	Tag     string   `json:"tag,omitempty"` // tells apart scripts that are otherwise alike
	Rounds  [][]Call `json:"rounds,omitempty"`
	Prefer  *Call    `json:"prefer,omitempty"` // replaces the rounds where this skill is offered
	Answer  string   `json:"answer,omitempty"` // replaces the usual answer
	DelayMS int      `json:"delay_ms,omitempty"`
}

// Message renders the script as a user message.
func (s Script) Message() string {
	b, _ := json.Marshal(s) // strings and numbers always encode
	return "script " + string(b)
}

// Server is an http.Handler for POST .../chat/completions. The zero value is ready, and its
// methods may be called while it serves.
type Server struct {
	Delay   time.Duration // before each answer; set it before serving
	Calls   atomic.Int64  // requests received
	Refused atomic.Int64  // histories that OpenAI would refuse

	observe  atomic.Pointer[func([]byte)]
	override atomic.Pointer[func(http.ResponseWriter, []byte) bool]
}

// Observe shows f the body of every later request. Nil stops it.
func (s *Server) Observe(f func(body []byte)) { s.observe.Store(&f) }

// Override lets f answer well-formed requests; it returns true if it has. Nil stops it.
func (s *Server) Override(f func(w http.ResponseWriter, body []byte) bool) { s.override.Store(&f) }

var filler = strings.Repeat(" and the figures check out", 7)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := serve.Body(w, r)
	if !ok {
		return
	}
	s.Calls.Add(1)
	if f := s.observe.Load(); f != nil && *f != nil {
		(*f)(body)
	}
	request, err := serve.Parse(body)
	if err != nil {
		s.Refused.Add(1)
		serve.Error(w, http.StatusBadRequest, err.Error())
		return
	}
	if f := s.override.Load(); f != nil && *f != nil && (*f)(w, body) {
		return
	}
	script, err := parseScript(request.User)
	if err != nil {
		serve.Error(w, http.StatusBadRequest, "broken script: "+err.Error())
		return
	}
	if delay := s.Delay + time.Duration(script.DelayMS)*time.Millisecond; delay > 0 {
		select {
		case <-time.After(delay):
		case <-r.Context().Done():
			return
		}
	}
	if script.Prefer != nil && slices.Contains(Offered(body), script.Prefer.Name) {
		script.Rounds = [][]Call{{*script.Prefer}}
	}
	script.reply(request).Write(w, request.Stream)
}

func (s Script) reply(r serve.Request) serve.Reply {
	switch {
	case r.Round < len(s.Rounds):
		return serve.Reply{Calls: s.Rounds[r.Round], Usage: Usage}
	case s.Answer != "":
		return serve.Reply{Text: s.Answer, Usage: Usage}
	}
	texts := make([]string, len(r.Results))
	for i, result := range r.Results {
		texts[i] = result.Text
	}
	return serve.Reply{Text: "results: " + strings.Join(texts, " | ") + filler, Usage: Usage}
}

func parseScript(user string) (s Script, err error) {
	if n, ok := strings.CutPrefix(user, "calc "); ok {
		n, _, _ = strings.Cut(n, " ")
		s.Rounds = [][]Call{{
			{Name: "calculate", Arguments: `{"expression":"` + n + `*4"}`},
			{Name: "calculate", Arguments: `{"expression":"` + n + `+1"}`},
		}}
	} else if strings.HasPrefix(user, "script {") {
		err = json.Unmarshal([]byte(strings.TrimPrefix(user, "script ")), &s)
	}
	return s, err
}

// Offered lists the names of the tools in a request.
func Offered(body []byte) []string { return texts(body, "tools.#.function.name") }

// Users lists the user messages in a request, oldest first.
func Users(body []byte) []string { return texts(body, `messages.#(role=="user")#.content`) }

// LastUser is the message that a request answers.
func LastUser(body []byte) string {
	request, _ := serve.Parse(body)
	return request.User
}

func texts(body []byte, path string) (found []string) {
	for _, value := range gjson.GetBytes(body, path).ForEach {
		found = append(found, value.String())
	}
	return found
}
