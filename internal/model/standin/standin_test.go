package standin

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/model/serve"
)

var tools = []chat.Tool{
	{Name: calculate, Schema: []byte(`{"properties":{"expression":{"type":"string"}},"required":["expression"]}`)},
	{Name: weather},
	{Name: searchDocs, Schema: []byte(`{"properties":{"query":{"type":"string"}},"required":["query"]}`)},
	{Name: "refund_order", Schema: []byte(`{"required":["order_id","amount","speed"],"properties":{"order_id":{"type":"string"},
		"amount":{"type":"number"},"speed":{"enum":["fast","slow"]},"notify":{"type":"boolean"}}}`)},
}

func TestChoose(t *testing.T) {
	for message, want := range map[string]string{
		"What is 500 * 4?":                      `calculate{"expression":"500 * 4"}`,
		"What is 500\u00a0*\u202f4?":            `calculate{"expression":"500 * 4"}`,
		"weather in\u00a0New\u00a0York":         `get_current_weather{"location":"New York"}`,
		"Hi. 0.1+0.2.":                          `calculate{"expression":"0.1+0.2"}`,
		"calculate (1,000 minus 3) times 2":     `calculate{"expression":"(1000 - 3) * 2"}`,
		"How much is 15% of $240?":              `calculate{"expression":"15% of 240"}`,
		"what is sqrt(16) + max(1, 2)":          `calculate{"expression":"sqrt(16) + max(1, 2)"}`,
		"帮我计算 128 乘以 46":                        `calculate{"expression":"128 * 46"}`,
		"What's the weather in New York today?": `get_current_weather{"location":"New York"}`,
		"北京今天天气怎么样":                             `get_current_weather{"location":"北京"}`,
		"weather in São Paulo and 2^10":         `calculate{"expression":"2^10"} get_current_weather{"location":"São Paulo"}`,
		`refund_order {"order_id": "1-2"} now`:  `refund_order{"order_id": "1-2"}`,
		"Refund order A-1042, 19.5 fast":        `refund_order{"amount":19.5,"order_id":"A-1042","speed":"fast"}`,
		"refund order notify=true amount: 3":    `refund_order{"amount":3,"notify":true}`,
		"search docs: returns":                  `search_docs{"query":"returns"}`,
		"Is support open 24/7 on 2026-01-02?":   `search_docs{"query":"Is support open 24/7 on 2026-01-02?"}`,
		"Does it ship in 3-5 days?":             `search_docs{"query":"Does it ship in 3-5 days?"}`,
	} {
		var got []string
		for _, c := range choose(message, tools) {
			got = append(got, c.Name+c.Arguments)
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
	if calls := choose("What is 500 * 4?", nil); calls != nil {
		t.Errorf("called %v, which was not offered", calls)
	}
}

func TestReport(t *testing.T) {
	for _, c := range []struct{ tool, text, want string }{
		{searchDocs, "0 matches\n" + `{"matches":[]}`, "I found nothing about that in the documents."},
		{searchDocs, `{"matches":[{"file":"a.md","line":3,"heading":"Returns","snippet":"30 days"}]}`, "a.md:3 Returns\n30 days"},
		{weather, "Oslo: 3 °C\n" + `{"temperature":3}`, "Oslo: 3 °C"},
		{weather, `{"error_code":"timeout","message":"too slow"}`, "get_current_weather failed (timeout): too slow"},
		{"ping", `{"error_code":"timeout","message":"Try later.","suggestion":"Tell the user this."}`, "Try later."},
		{"ping", `{"status":"started","task":"1e32"}`, "ping has started, and its result will follow."},
		{"ping", `{"pong":true}`, `ping returned {"pong":true}`},
	} {
		if got := report(serve.Result{Tool: c.tool, Text: c.text}); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s gave %q, want %q at its end", c.text, got, c.want)
		}
	}
}

func TestTurn(t *testing.T) {
	server := httptest.NewServer(Handler())
	defer server.Close()
	client, err := model.New(model.Endpoint{BaseURL: server.URL + "/v1", Model: "stand-in"}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, onText := range []func(int, int, string){nil, func(int, int, string) {}} {
		r := model.Request{Messages: []chat.Message{{Role: chat.User, Text: "What is 500 * 4?"}}, Tools: tools, OnText: onText}
		answer, err := model.Chain{client}.Complete(t.Context(), r)
		if err != nil || len(answer.Message.Calls) != 1 {
			t.Fatalf("got %+v, %v", answer, err)
		}
		answer.Message.Calls[0].ID = "a"
		r.Messages = append(r.Messages, answer.Message, chat.Message{Role: chat.ToolResult, CallID: "a", Text: `{"result":"2000"}`})
		if answer, err = (model.Chain{client}).Complete(t.Context(), r); err != nil || answer.Message.Text != "500 * 4 = 2000" {
			t.Errorf("got %+v, %v", answer, err)
		}
	}
}
