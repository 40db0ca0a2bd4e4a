// Package standin is a small rule-based stand-in for a model, so that skillbus can be tried
// without one. It picks tools from the last user message alone, then reports their results.
package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/serve"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	calculate  = "calculate"
	weather    = "get_current_weather"
	searchDocs = "search_docs"

	// passOn is the suggestion that comes with a manifest's own words for a failure.
	passOn = "Tell the user this."

	maxMatches = 3
	noRule     = "I am a rule-based stand-in for a model, and none of my rules fits that. " +
		"Try arithmetic, the weather in a place, or a skill's name with its arguments as JSON."
)

// Handler serves POST .../chat/completions, plain and streamed.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := serve.Body(w, r)
		if !ok {
			return
		}
		request, err := serve.Parse(body)
		if err != nil {
			serve.Error(w, http.StatusBadRequest, err.Error())
			return
		}
		reply(request).Write(w, request.Stream)
	})
}

func reply(r serve.Request) serve.Reply {
	if r.Round == 0 {
		if calls := choose(r.User, r.Tools()); len(calls) > 0 {
			return serve.Reply{Calls: calls}
		}
		return serve.Reply{Text: noRule}
	}
	if last := r.Results[len(r.Results)-1]; last.Tool == wire.TaskResult { // the results before it were reported in their own turn
		last.Tool = gjson.Get(last.Arguments, "skill").Str
		return serve.Reply{Text: report(last)}
	}
	parts := make([]string, len(r.Results))
	for i, result := range r.Results {
		parts[i] = report(result)
	}
	return serve.Reply{Text: strings.Join(parts, "\n")}
}

// report puts a tool message into words. It holds an optional summary line, then JSON.
func report(r serve.Result) string {
	summary, text := "", r.Text
	if !json.Valid([]byte(text)) {
		summary, text, _ = strings.Cut(r.Text, "\n")
	}
	data := gjson.Parse(text)
	arguments := gjson.Parse(r.Arguments)
	switch {
	case data.Get("suggestion").Str == passOn:
		return data.Get("message").Str
	case data.Get("status").Str == "started" && data.Get("task").Exists():
		return fmt.Sprintf("%s has started, and its result will follow.", r.Tool)
	case data.Get("error_code").Exists():
		return strings.TrimSpace(fmt.Sprintf("%s failed (%s): %s %s", r.Tool, data.Get("error_code"), data.Get("message"), data.Get("suggestion")))
	case r.Tool == calculate && data.Get("result").Exists():
		return fmt.Sprintf("%s = %s", arguments.Get("expression"), data.Get("result"))
	case r.Tool == searchDocs && data.Get("matches").Exists():
		return reportMatches(data.Get("matches").Array())
	case summary != "":
		return summary
	}
	return fmt.Sprintf("%s returned %s", r.Tool, text)
}

func reportMatches(matches []gjson.Result) string {
	if len(matches) == 0 {
		return "I found nothing about that in the documents."
	}
	parts := []string{"Here is what the documents say."}
	for _, m := range matches[:min(len(matches), maxMatches)] {
		source := strings.TrimSpace(fmt.Sprintf("%s:%d %s", m.Get("file"), m.Get("line").Int(), m.Get("heading")))
		parts = append(parts, source+"\n"+m.Get("snippet").Str)
	}
	return strings.Join(parts, "\n\n")
}
