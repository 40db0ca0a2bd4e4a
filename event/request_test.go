package event_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
)

func nested(levels int) string {
	return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels)
}

func TestUsableRequests(t *testing.T) {
	for body, message := range map[string]string{
		`hello`:                             "hello",
		`[1, 2]`:                            "[1, 2]",
		"\ufeff{\"message\":\"hello\"}\r\n": "hello",
		"\n {\"message\":\"hello\"}":        "hello",
		`{"message":"hello","later":true,"metadata":null}`:            "hello",
		`{"message":"` + strings.Repeat(`\"[`, 100) + `"}`:            strings.Repeat(`"[`, 100),
		`{"message":"x","metadata":` + nested(event.MaxDepth-1) + `}`: "x",
		`{"skill":"calculate"}`:                                       "",
	} {
		if r, err := event.ParseRequest([]byte(body)); err != nil || r.Message != message {
			t.Errorf("%.60q: message %q, error %v", body, r.Message, err)
		}
	}
}

func TestUnusableRequestsNameTheCauseAndKeepTheID(t *testing.T) {
	for _, c := range []struct{ body, id, cause string }{
		{``, "", "blank"},
		{"caf\xe9", "", "UTF-8"},
		{`{"id":"x","message":`, "x", "broken JSON"},
		{`{"id":"x","message":" \n"}`, "x", "blank"},
		{`{"message":7,"id":"x"}`, "x", "message cannot be a JSON number"},
		{`{"id":7,"message":"hi"}`, "", "id cannot be"},
		{`{"id":"x","message":"hi","on_busy":"later"}`, "x", "on_busy"},
		{`{"id":"x","message":"hi","metadata":[]}`, "x", "metadata"},
		{`{"id":"x","skill":"s","arguments":"{}"}`, "x", "arguments"},
		{`{"id":"x","message":"hi","metadata":` + nested(event.MaxDepth) + `}`, "x", "nested"},
		{`{"message":"` + strings.Repeat("a", event.MaxBytes) + `","id":"x"}`, "x", "limit"},
		{`{"message":"hi","id":"` + strings.Repeat("a", 300) + `"}`, "", "id is over"},
	} {
		r, err := event.ParseRequest([]byte(c.body))
		if err == nil || !strings.Contains(err.Error(), c.cause) || r.ID != c.id {
			t.Errorf("%.60q: id %q, error %v; want %q, %q", c.body, r.ID, err, c.id, c.cause)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"id":"a","message":"hi","user":{"id":"u","roles":["r"]},"metadata":{"n":1}}`))
	f.Add([]byte(`{"id":"a","skill":"s","arguments":{}`))
	f.Add([]byte(`{"action":"complete","call":"c","result":{"status":"ok"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := event.ParseRequest(body)
		if err == nil && r.Validate() != nil {
			t.Errorf("accepted the unusable %+v", r)
		}
		if _, err := json.Marshal(r); err != nil {
			t.Errorf("the request cannot be stored: %v", err)
		}
		if c, err := event.ParseControl(body); err == nil && c.Validate() != nil {
			t.Errorf("accepted the unusable %+v", c)
		}
	})
}
