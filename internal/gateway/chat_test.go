package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/serve"
	"github.com/skillbus/skillbus/internal/testbed"
)

const (
	completions = "POST /v1/chat/completions"
	content     = "choices.0.message.content"
	retryCount  = "X-Stainless-Retry-Count"
)

func chatBody(message string, more ...any) string {
	return object(append([]any{"model", "default", "messages", []map[string]string{{"role": "user", "content": message}}}, more...)...)
}

// chatText reads a streamed chat completion to its end.
func (r reader) chatText() (text string) {
	r.T.Helper()
	for {
		e, ok := r.next()
		if e.data == "[DONE]" {
			return text
		}
		if !ok {
			r.T.Fatalf("the stream broke off after %q", text)
		}
		text += gjson.Get(e.data, "choices.0.delta.content").Str
	}
}

func TestAgentsAreModels(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), "agents: {triage: {}, hidden: {}}\napps: {$APP: {agents: [default, triage]}, other: {}}"+withKeys)
	equal(t, "models", g.want(200, "GET /v1/models", "", "OpenAI-Project", "other").text("data.#.id"), `["default","triage"]`)
	equal(t, "an operator's", g.as(operatorAna).want(200, "GET /v1/models", "", "OpenAI-Project", "other").text("data.#"), "3")
	g.want(200, "GET /v1/models/triage", "")
	g.want(404, "GET /v1/models/hidden", "")
	g.want(404, completions, chatBody("hi", "model", "hidden"))
	for cause, body := range map[string]string{
		"n must": chatBody("hi", "n", 2), "tool_choice": chatBody("hi", "tool_choice", "required"), "blank": chatBody(" "),
		"model is missing": `{}`, "must end with": `{"model":"default","messages":[{"role":"assistant","content":"hi"}]}`,
		"output_schema": chatBody("hi", "response_format", map[string]string{"type": "json_object"}),
		"type text":     `{"model":"default","messages":[{"role":"user","content":[{"type":"image_url"}]}]}`,
	} {
		contains(t, g.want(400, completions, body).text("error.message"), cause)
	}
}

func TestTheAgentSeesTheConversation(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	const agents = "agents: {default: {system_prompt: Answer for the shop., context_tokens: 2000}}\n"
	b.Deploy(agents)
	seen := make(chan gjson.Result, 1)
	b.Model.Observe(func(body []byte) { seen <- gjson.GetBytes(body, "messages") })
	g := start(b, agents)
	g.want(200, completions, `{"model":"default","messages":[
		{"role":"system","content":"Be a pirate."},
		{"role":"user","content":"`+strings.Repeat("old ", 200_000)+`"},
		{"role":"user","content":[{"type":"text","text":"I am Ann."},{"type":"image_url"}]},
		{"role":"assistant","content":null,"tool_calls":[]},
		{"role":"assistant","content":"Hello.\n"},
		{"role":"user","content":[{"type":"text","text":"Who"},{"type":"text","text":"am I?"}]}]}`)
	messages := <-seen
	equal(t, "roles", messages.Get("#.role").Raw, `["system","user","assistant","user","assistant","user"]`)
	for i, want := range []string{"Answer for the shop.", beforeNotes + "Be a pirate.", "Noted.",
		"I am Ann.\n[something that is not text]", "Hello.\n", "Who\nam I?"} {
		equal(t, "content", messages.Array()[i].Get("content").Str, want)
	}
}

func TestRetriesRunNothingTwice(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	first, second := start(b, withKeys), start(b, withKeys)
	sessions := map[string]bool{}
	ask := func(what string, wantNew bool, g rig, body string, header ...string) {
		t.Helper()
		session := g.want(200, completions, body, header...).text("skillbus.session")
		equal(t, what+" is a new run", !sessions[session], wantNew)
		sessions[session] = true
		equal(t, what+": model calls", int(b.Model.Calls.Load()), len(sessions))
	}
	anyone, ann := chatBody("hi"), chatBody("hi", "user", "ann")
	ask("a first message", true, first, anyone, retryCount, "0")
	ask("its retry", false, second, anyone, retryCount, "1")
	ask("the same from anyone", true, first, anyone, retryCount, "0")
	equal(t, "a retry of either", first.want(409, completions, anyone, retryCount, "1").header.Get("X-Should-Retry"), "false")
	ask("another app's retry", true, first.as(otherKey), anyone, retryCount, "1")
	ask("a user's", true, first, ann)
	ask("regenerating", true, first, ann)
	ask("its retry", false, second, ann, retryCount, "2")
	ask("another user's retry", true, first, chatBody("hi", "user", "bob"), retryCount, "1")
	ask("a token that names Ann", true, first.asUser("eve", nil), ann, retryCount, "1")
	ask("a key", true, first, anyone, "Idempotency-Key", "k")
	ask("the key again", false, second, anyone, "Idempotency-Key", "k")
	ask("the key from a user", true, first.asUser("eve", nil), anyone, "Idempotency-Key", "k")
}

func TestApprovalInAChat(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	refund, message := refunds(b, "required")
	g := start(b, withKeys)
	body := chatBody(message, "user", "ann")
	asked := g.want(200, completions, body)
	contains(t, asked.text(content), "Waiting for approval: refund")
	equal(t, "asked again", g.want(200, completions, body).text(content), asked.text(content))
	session := asked.text("skillbus.session")
	g.want(202, "POST "+session+"/calls/"+asked.text("skillbus.approval.call")+"/approve", "")
	b.Await(session, event.ApprovalResolved, asked.text("id"))
	contains(t, g.want(200, completions, body).text(content), "refund:A-1")
	equal(t, "runs", refund.Runs.Load(), 1)

	body = chatBody(message, "user", "ann", "stream", true)
	var chat reader
	var notice sent
	for range 2 { // the client drops the first, and does not say that the second is a retry
		if chat.close != nil {
			b.Must(chat.close())
		}
		chat = g.stream(completions, body)
		chat.next()
		notice, _ = chat.next()
	}
	details := gjson.Get(notice.data, "skillbus")
	g.want(202, "POST "+details.Get("session").Str+"/calls/"+details.Get("approval.call").Str+"/approve", "")
	contains(t, chat.chatText(), "\n\nresults: ")
	equal(t, "model calls", b.Model.Calls.Load(), 4)
}

func TestAFailedTurnIsNotRetried(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		serve.Error(w, http.StatusUnauthorized, "no")
		return true
	})
	g := start(b, "")
	failed := g.want(424, completions, chatBody("hi"))
	equal(t, "failure", failed.text("error.code")+" "+failed.header.Get("X-Should-Retry"), "model_failed false")
	chat := g.stream(completions, chatBody("hi", "stream", true))
	chat.next()
	e, _ := chat.next()
	equal(t, "streamed failure", gjson.Get(e.data, "error.code").Str, "model_failed")
}

func TestAStreamOwnsUpToARestart(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		b.Model.Override(nil)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"The total is nine hundred and "}}]}`+"\n\n")
		return true
	})
	text := start(b, "").stream(completions, chatBody(saying("The total is four."), "stream", true)).chatText()
	contains(t, text, "The total is nine")
	contains(t, text, "\n\n"+restartNotice+"\n\nThe total is four.")
}

func TestInkEndsWithTheReplyWhateverIsLost(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var k ink
		var shown, final string
		texts := rapid.SliceOfN(rapid.StringMatching(`[aé]{1,5}`), 1, 3).Draw(t, "attempts")
		agree := true
		for attempt, text := range texts {
			agree, final = agree && strings.HasPrefix(text, final), text
			for offset, letter := range text {
				if rapid.IntRange(0, 5).Draw(t, "lost") > 0 {
					shown += k.delta(event.Delta{Attempt: attempt + 1, Offset: offset, Text: string(letter)})
				}
			}
		}
		shown += k.finish(final)
		if last(strings.Split(shown, "\n\n"+restartNotice+"\n\n")) != final || agree && shown != final {
			t.Fatalf("showed %q for %q", shown, texts)
		}
	})
}

func TestOfficialPythonClient(t *testing.T) {
	t.Parallel()
	if exec.Command("python3", "-c", "import importlib.metadata as m; m.version('openai')").Run() != nil {
		t.Skip("needs python3 and `pip install openai`")
	}
	b := testbed.New(t)
	count := b.Skill("count", "", nil)
	b.Deploy("", count)
	target, err := url.Parse(start(b, withKeys).url)
	b.Must(err)
	// The first answer to a chat completion is lost on its way back.
	proxy, lose := httputil.NewSingleHostReverseProxy(target), sync.Once{}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(r *http.Response) (err error) {
		if r.Request.Method == http.MethodPost {
			lose.Do(func() { err = context.Canceled })
		}
		return err
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A server closes the request's body once a stream begins, and a proxy that still reads it hangs up.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	out, err := exec.CommandContext(b.Ctx, "python3", "testdata/openai_client.py", front.URL+"/v1", appKey, testbed.Calling("x", "count")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	equal(t, "runs", count.Runs.Load(), 1)
}
