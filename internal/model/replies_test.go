package model

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillbus/skillbus/internal/model/chat"
)

type replyCase struct {
	Stream    bool
	Responses []response
	Expect    struct {
		Status              string
		Calls               []ranCall
		ReplyContains       []string `json:"reply_contains"`
		ReplyExcludes       []string `json:"reply_excludes"`
		NextRequestContains []string `json:"next_request_contains"`
		MinGapMS            int      `json:"min_gap_ms"`
		MaxRequests         int      `json:"max_requests"`
	}
}

type ranCall struct {
	Name      string
	Arguments map[string]any
}

func replyCases(t testing.TB) map[string]replyCase {
	files, _ := filepath.Glob("testdata/replies/*.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	cases := map[string]replyCase{}
	for _, file := range files {
		var c replyCase
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &c)
		}
		if err != nil {
			t.Fatal(err)
		}
		cases[strings.TrimSuffix(filepath.Base(file), ".json")] = c
	}
	return cases
}

// Each case also runs against the other kind of request, as servers ignore `stream`.
func TestReplies(t *testing.T) {
	for name, c := range replyCases(t) {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/stream=%v", name, stream), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { replay(t, c, stream) })
			})
		}
	}
}

func replay(t *testing.T, c replyCase, stream bool) {
	r, request, shown := newRig(t, Endpoint{}, c.Responses...), say("go"), &screen{t: t}
	var ran []ranCall
	var answer Answer
	var err error
	for {
		if stream {
			shown = &screen{t: t}
			request.OnText = shown.onText
		}
		if answer, err = r.complete(t, request); err != nil || len(answer.Message.Calls) == 0 {
			break
		}
		var results []chat.Message
		for i := range answer.Message.Calls {
			call := &answer.Message.Calls[i]
			call.ID = fmt.Sprintf("call%05d", i)
			result := `{"error_code":"input_invalid"}`
			if call.Broken == "" && offered(testTools, call.Name) {
				ran = append(ran, ranCall{Name: call.Name})
				if err := json.Unmarshal(call.Arguments, &ran[len(ran)-1].Arguments); err != nil {
					t.Fatal(err)
				}
				result = map[string]string{"echo": string(call.Arguments), "ping": `{"pong":true}`}[call.Name]
			}
			results = append(results, chat.Message{Role: chat.ToolResult, CallID: call.ID, Text: result})
		}
		request.Messages = append(append(request.Messages, stored(t, answer.Message)), results...)
	}
	want := c.Expect
	if (err == nil) != (want.Status == "ok") {
		t.Fatalf("got %v, want status %s", err, want.Status)
	}
	// Printing hides whether a scalar was quoted; the skill worker converts those.
	if fmt.Sprint(ran) != fmt.Sprint(want.Calls) {
		t.Errorf("ran %v, want %v", ran, want.Calls)
	}
	wantIn(t, answer.Message.Text, want.ReplyContains...)
	wantNotIn(t, answer.Message.Text, want.ReplyExcludes...)
	if stream && shown.text != answer.Message.Text {
		t.Errorf("streamed %q, answered %q", shown.text, answer.Message.Text)
	}
	if len(r.requests) > want.MaxRequests {
		t.Errorf("%d requests, want at most %d", len(r.requests), want.MaxRequests)
	}
	if len(r.requests) > 1 {
		wantIn(t, r.requests[1], want.NextRequestContains...)
		if gap := r.times[1].Sub(r.times[0]); gap < time.Duration(want.MinGapMS)*time.Millisecond {
			t.Errorf("asked again after %v", gap)
		}
	}
}

// stored is the message after a trip through the journal.
func stored(t *testing.T, m chat.Message) (back chat.Message) {
	t.Helper()
	text, err := json.Marshal(m)
	if err == nil {
		err = json.Unmarshal(text, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	return back
}
