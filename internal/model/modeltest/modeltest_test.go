package modeltest

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestServer(t *testing.T) {
	user := func(text string) string { return `{"role":"user","content":` + strconv.Quote(text) + `}` }
	const call, result = `,{"role":"assistant","tool_calls":[{"id":"a"}]}`, `,{"role":"tool","tool_call_id":"a","content":"28"}`
	rounds := [][]Call{{{Name: "first"}}, {{Name: "second"}}}
	var s Server
	cases := map[string]string{
		user("calc 7"):                 `7*4`,
		user("calc 7") + call + result: "results: 28 and",
		user(Script{Rounds: rounds}.Message()) + call + result:             `"name":"second"`,
		user(Script{Rounds: rounds, Prefer: &Call{Name: "new"}}.Message()): `"name":"new"`,
		user(Script{Answer: "fixed"}.Message()):                            `"content":"fixed"`,
		user("hi") + call + "," + user("hi"):                               "have no tool message",
		user("hi") + result:                                                "answers no open call",
		user("override"):                                                   "overridden",
	}
	s.Override(func(w http.ResponseWriter, body []byte) bool {
		if LastUser(body) == "override" {
			_, _ = w.Write([]byte(`"overridden"`))
		}
		return LastUser(body) == "override"
	})
	for messages, want := range cases {
		w, body := httptest.NewRecorder(), `{"tools":[{"function":{"name":"new"}}],"messages":[`+messages+`]}`
		s.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
		if got := w.Body.String(); !gjson.Valid(got) || !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s in it", messages, got, want)
		}
	}
	if s.Calls.Load() != int64(len(cases)) || s.Refused.Load() != 2 {
		t.Errorf("counted %d calls, %d refused", s.Calls.Load(), s.Refused.Load())
	}
}
