package prompt

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
)

func turn(n, resultBytes int) []chat.Message {
	id := fmt.Sprintf("%09d", n)
	return []chat.Message{
		{Role: chat.User, Text: fmt.Sprint("question ", n)},
		{Role: chat.Assistant, Calls: []chat.Call{{ID: id, Name: "lookup", Arguments: []byte("{}")}}},
		{Role: chat.ToolResult, CallID: id, Text: strings.Repeat("数", resultBytes/3)},
		{Role: chat.Assistant, Text: fmt.Sprint("answer ", n)},
	}
}

func conversation(turns, resultBytes int) Conversation {
	c := Conversation{Current: turn(turns, resultBytes)[:3]}
	for n := range turns {
		c.Past = append(c.Past, session.Past{Number: n, Messages: turn(n, resultBytes)})
	}
	return c
}

func shortened(messages []chat.Message) (n int) {
	for _, m := range messages {
		if session.IsShortened(m.Text) {
			n++
		}
	}
	return n
}

func TestOldResultsGiveWayBeforeOldTurns(t *testing.T) {
	c := conversation(10, 3000)
	for _, want := range []struct {
		budget                        Budget
		messages, shortened, overflow int
	}{{100_000, 44, 0, 0}, {10_000, 44, 10, 0}, {5000, 20, 4, 8}, {2000, 4, 1, 10}} {
		got := c.Messages("", want.budget)
		if len(got) != want.messages || shortened(got) != want.shortened || c.Overflow(want.budget) != want.overflow {
			t.Errorf("budget %d: %d messages, %d shortened, %d turns to summarize; want %+v",
				want.budget, len(got), shortened(got), c.Overflow(want.budget), want)
		}
	}
}

func TestManyShortTurnsAreSummarizedToo(t *testing.T) {
	if atLimit, beyond := conversation(MaxTurns, 10).Overflow(1<<20), conversation(MaxTurns+1, 10).Overflow(1<<20); atLimit != 0 || beyond != 26 {
		t.Errorf("%d turns to summarize at the limit, and %d beyond it", atLimit, beyond)
	}
}

func TestRequestsFitAndKeepCallsWithTheirResults(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		c, budget := conversation(random.IntN(60), random.IntN(session.MaxShownBytes)), Budget(1000+random.IntN(50_000))
		messages := c.Messages("", budget)[1:]
		if got := size(messages, whole); got > int(budget) {
			t.Fatalf("%d bytes for a budget of %d", got, budget)
		}
		for i, m := range messages {
			if len(m.Calls) > 0 && messages[i+1].CallID != m.Calls[0].ID || m.Role == chat.ToolResult && len(messages[i-1].Calls) == 0 {
				t.Fatalf("message %d has lost its partner", i)
			}
		}
		if n := c.Overflow(budget); n > 0 && !strings.Contains(c.SummaryRequest(n, budget)[1].Text, fmt.Sprint("answer ", n-1)) {
			t.Fatalf("the summary request leaves out turn %d", n-1)
		}
	}
}
