package model

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/skillbus/skillbus/internal/model/chat"
)

func quote(text string) string { return string(appendString(nil, text)) }

func plain(message, finish string) string {
	return `{"created":1.5,"choices":[{"message":` + message + `,"finish_reason":"` + finish + `"}],"usage":{"prompt_tokens":3,"completion_tokens":4}}`
}

func chunks(deltas ...string) (body string) {
	for _, delta := range deltas {
		body += `data: {"choices":[{"delta":` + delta + "}]}\n\n"
	}
	return body
}

const done = "data: [DONE]\n\n"

func content(text string) string { return `{"content":` + quote(text) + `}` }

// parse reads a body as a streamed request would.
func parse(t *testing.T, body string, request Request, prompted bool) (chat.Message, *screen, error) {
	shown := &screen{t: t}
	r := reply{typist: &typist{onText: shown.onText, attempt: 1, holdJSON: true}}
	r.typist.begin()
	if err := r.read(strings.NewReader(body), func(time.Duration) {}); err != nil {
		return chat.Message{}, shown, err
	}
	m, err := r.message(&request, prompted, "here")
	r.typist.settle(m.Text)
	if shown.text != m.Text {
		t.Errorf("streamed %q, answered %q", shown.text, m.Text)
	}
	return m, shown, err
}

func describe(m chat.Message) string {
	text := m.Text
	for _, call := range m.Calls {
		text += fmt.Sprintf("→%s%s", call.Name, call.Arguments)
		if call.Broken != "" {
			text += "!"
		}
	}
	return text
}

func TestContent(t *testing.T) {
	const call, same = `{"name":"echo","arguments":{"text":"a"}}`, "the content itself"
	for _, c := range []struct {
		content, want    string
		prompted, schema bool
		restarts         bool
	}{
		{content: "\n<think>hm</think>\n\nHello", want: "Hello"},
		{content: "hm, a greeting</think>\nHello", want: "Hello", restarts: true},
		{content: "hm</think>" + call, want: `→echo{"text":"a"}`, restarts: true},
		{content: "Wrap it in <think> and </think> tags.", want: same},
		{content: "End it with `</think>`.", want: same},
		{content: "{\n  \"tag\": \"</think>\"\n}", want: same, schema: true},
		{content: `[TOOL_CALLS][{"name":"echo","arguments":{"text":"</think>"}}]`, want: `→echo{"text":"</think>"}`},
		{content: "</think>Hello", want: "Hello", restarts: true},
		{content: "<b>bold</b>", want: same},
		{content: "```go\nfunc main() {}\n```", want: same},
		{content: "```json\n" + call + "\n```", want: `→echo{"text":"a"}`},
		{content: "[TOOL_CALLS][" + call + `,{"name":"ping","parameters":"{}"}]`, want: `→echo{"text":"a"}→ping{}`},
		{content: `{"tool_calls":[{"type":"function","function":` + call + `}]}`, want: `→echo{"text":"a"}`},
		{content: callOpen + call + callClose + "\n" + callOpen + `{"name":"ping"}`, want: `→echo{"text":"a"}→ping{}`},
		{content: callOpen + `{"name":"echo","arguments":{"text":"</think></tool_call>"}}` + callClose, want: `→echo{"text":"</think></tool_call>"}`},
		{content: callOpen + `{"name":"echo","arguments":{"text":"cu`, want: `→echo{}!`},
		{content: "You could write " + callOpen + call + callClose, want: same},
		{content: call + " is how a call looks.", want: same},
		{content: `{"name":"echo","description":"a tool","parameters":{}}`, want: same},
		{content: `{"name":"ping"}`, want: same},
		{content: callOpen + `{"name":"nope","arguments":{}}` + callClose, want: same},
		{content: callOpen + `{"name":"nope","arguments":{}}` + callClose, want: "→nope{}", prompted: true},
		{content: "```json\n{\"label\":\"bug\"}\n```", want: `{"label":"bug"}`, schema: true},
	} {
		if c.want == same {
			c.want = c.content
		}
		request := say("go")
		if c.schema {
			request.OutputSchema = []byte("{}")
		}
		var letters []string
		for _, letter := range c.content {
			letters = append(letters, content(string(letter)))
		}
		for _, body := range []string{plain(content(c.content), "stop"), chunks(content(c.content)) + done, chunks(letters...) + done} {
			m, shown, err := parse(t, body, request, c.prompted)
			if got := describe(m); err != nil || got != c.want {
				t.Errorf("%s\n got %s, %v\nwant %s", c.content, got, err, c.want)
			}
			if !c.restarts && shown.ever != m.Text {
				t.Errorf("%s showed %q on the way", c.content, shown.ever)
			}
		}
	}
}

func TestTextIsStreamedAsItComes(t *testing.T) {
	for _, first := range []string{"Hello", "```go\n", "[a link]", "<think>hm</think>Hi"} {
		if _, shown, _ := parse(t, chunks(content(first), content(" b"), content(" c"))+done, say("go"), false); shown.deltas != 3 {
			t.Errorf("%q came in %d deltas, want 3", first, shown.deltas)
		}
	}
}

func fragment(fields, name, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%s}}]}`, fields, name, quote(arguments))
}

func TestBodies(t *testing.T) {
	const a, b, zero, one = `"id":"a",`, `"id":"b",`, `"index":0,`, `"index":1,`
	hi := chunks(content("hi"))
	for name, c := range map[string]struct {
		body, want string
		fails      kind
	}{
		"interleaved":       {body: chunks(fragment(zero+a, "echo", `{"x"`), fragment(one+b, "ping", `{"y"`), fragment(zero, "", ":1}"), fragment(one+`"id":"",`, "", ":2}")) + done, want: `→echo{"x":1}→ping{"y":2}`},
		"id and name again": {body: chunks(fragment(zero+a, "echo", `{"x":`), fragment(zero+a, "echo", `{"y":1}`), fragment(zero+a, "echo", `}`)) + done, want: `→echo{"x":{"y":1}}`},
		"no ids or indexes": {body: chunks(fragment("", "echo", `{"x":1}`), fragment("", "echo", `{"x":2}`), fragment("", "ping", "")) + done, want: `→echo{"x":1}→echo{"x":2}→ping{}`},
		"two without args":  {body: chunks(fragment(zero, "ping", ""), fragment(zero, "echo", `{"x":1}`)) + done, want: `→ping{}→echo{"x":1}`},
		"one id twice":      {body: chunks(fragment(zero+a, "echo", `{"x":1}`), fragment(one+a, "echo", `{"x":2}`)) + done, want: `→echo{"x":1}→echo{"x":2}`},
		"whole call again":  {body: chunks(fragment(zero+a, "echo", `{"x":1}`), fragment(zero+a, "echo", `{"x":1}`)) + done, want: `→echo{"x":1}`},
		"again, respelt":    {body: chunks(fragment(zero+a, "echo", `{"x": 1, "y": "\u00e9"}`), fragment(zero+a, "echo", `{"y":"é","x":1}`)) + done, want: `→echo{"x": 1, "y": "\u00e9"}`},
		"again, with no id": {body: chunks(fragment(zero+a, "echo", `{"x":1}`), fragment(zero, "echo", `{"x":1}`)) + done, want: `→echo{"x":1}`},
		"long ids differ":   {body: chunks(fragment(a, "echo", `{"x":9007199254740992}`), fragment(a, "echo", `{"x":9007199254740993}`)) + done, want: `→echo{"x":9007199254740992}→echo{"x":9007199254740993}`},
		"an id for a piece": {body: chunks(fragment(zero+a, "echo", ""), fragment(zero+b, "", `{"x":`), fragment(zero+`"id":"c",`, "", "1}")) + done, want: `→echo{"x":1}`},
		"placeholder":       {body: chunks(fragment(zero+a, "echo", `{}`), fragment(zero, "", `{"x":1}`)) + done, want: `→echo{"x":1}`},
		"name in pieces":    {body: chunks(fragment(zero+a, "ec", ""), fragment(zero, "ho", `{}`)) + done, want: `→echo{}`},
		"null arguments":    {body: plain(fragment("", "ping", "null"), "stop"), want: "→ping{}"},
		"array arguments":   {body: plain(fragment("", "echo", "[1]"), "stop"), want: "→echo{}!"},
		"deep arguments":    {body: plain(fragment("", "echo", strings.Repeat(`{"a":`, 65)+"1"+strings.Repeat("}", 65)), "stop"), want: "→echo{}!"},
		"cut, mislabelled":  {body: plain(fragment("", "echo", `{"x":"a`), "tool_calls"), want: "→echo{}!"},
		"cut before args":   {body: plain(fragment("", "echo", ""), "length"), want: "→echo{}!"},
		"malformed name":    {body: plain(fragment("", "functions.echo", "{}"), "stop"), want: "→functions_echo{}!"},
		"refusal":           {body: plain(`{"content":null,"refusal":"No."}`, "stop"), want: "No."},
		"harmless error":    {body: "\ufeff\n\n" + `{"error":null,"choices":[{"error":{},"message":{"content":"hi"}}]}`, want: "hi"},
		"finish alone":      {body: hi + `data:{"choices":[{"finish_reason":"stop"}]}`, want: "hi"},
		"CRLF":              {body: strings.ReplaceAll("event: message\n"+hi+"data: ping\n\ndata: [DONE]", "\n", "\r\n"), want: "hi"},
		"data over lines":   {body: "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + done, want: "hi"},
		"parts in a delta":  {body: chunks(`{"content":[{"type":"thinking","text":"hm"},{"type":"text","text":"hi"}]}`) + done, want: "hi"},
		"no ending":         {body: hi, fails: outage},
		"broken chunk":      {body: hi + "data: {\"choi\n\n" + done, fails: fluke},
		"error event":       {body: hi + ": x\nevent: error\ndata: overloaded\n\n" + done, fails: outage},
		"error line":        {body: `error: {"code":400,"message":"the request exceeds the available context size"}`, fails: tooLong},
		"error as finish":   {body: plain(content("hi"), "error"), fails: outage},
		"error in an array": {body: `[{"error":{"code":403,"message":"no"}}]`, fails: refused},
		"flat error":        {body: `{"object":"error","message":"no","code":400}`, fails: refused},
		"web page":          {body: "<html>Welcome</html>", fails: fluke},
		"deep body":         {body: strings.Repeat("[", 100000), fails: fluke},
		"only thoughts":     {body: plain(content("<think>hm"), "stop"), fails: fluke},
		"length":            {body: plain(content("hi"), "length"), want: "hi", fails: unfinished},
		"filtered":          {body: plain(content(""), "content_filter"), fails: unfinished},
	} {
		m, _, err := parse(t, c.body, say("go"), false)
		if got := describe(m); got != c.want || (err != nil || c.fails != 0) && !is(err, c.fails) {
			t.Errorf("%s: got %s, %#v; want %s, failure %d", name, got, err, c.want, c.fails)
		}
	}
}

func TestStreamedReasoningIsJoined(t *testing.T) {
	m, _, err := parse(t, chunks(
		`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}`,
		`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}`,
		`{"reasoning":null,"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"x"}]}`,
		content("hi"))+done, say("go"), false)
	got, _ := json.Marshal(m.Echo)
	want := `{"endpoint":"here","fields":{"reasoning":"ab","reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"type":"reasoning.encrypted","data":"x"}]}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

// Whatever a server sends, the message can be stored and sent back, and the deltas add up to it.
func FuzzReply(f *testing.F) {
	for _, c := range replyCases(f) {
		for _, r := range c.Responses {
			f.Add(r.Body, "a</think>b", false)
		}
	}
	f.Add(chunks(`{"reasoning_details":[{"type":"reasoning.text","text":"a"}]}`, `{"reasoning_details":[{"type":"reasoning.text"}],"content":"b"}`)+done,
		callOpen+`{"name":"echo","arguments":"{}"}`+callClose, true)
	client, err := New(Endpoint{BaseURL: "http://model.test", Model: "m"}, nil, nil)
	if err != nil {
		f.Fatal(err)
	}
	client.identity = "here"
	f.Fuzz(func(t *testing.T, body, text string, prompted bool) {
		if f := providerFailure(500, body); strings.ContainsAny(oneLine(f.detail), "\r\n") {
			t.Errorf("%q is not one line", f.detail)
		}
		half := len(text) / 2
		for _, body := range []string{body, chunks(content(text[:half]), content(text[half:])) + done, plain(fragment("", "echo", text), "stop")} {
			request := say("go")
			m, _, err := parse(t, body, request, prompted)
			if err != nil {
				continue
			}
			if m.Text == "" && len(m.Calls) == 0 || !utf8.ValidString(m.Text) {
				t.Errorf("unusable message %+v", m)
			}
			for _, call := range m.Calls {
				if !json.Valid(call.Arguments) || call.Arguments[0] != '{' || call.Name == "" || call.Broken != "" && len(call.Arguments) != 2 {
					t.Errorf("unusable call %+v", call)
				}
			}
			if sent := client.appendBody(nil, &request, []chat.Message{m, stored(t, m)}); !json.Valid(sent) {
				t.Errorf("would send %s", sent)
			}
		}
	})
}
