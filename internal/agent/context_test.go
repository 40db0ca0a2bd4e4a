package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/prompt"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func calling(name, arguments string) string {
	return modeltest.Script{Rounds: [][]modeltest.Call{{{Name: name, Arguments: arguments}}}}.Message()
}

func TestTheModelPagesThroughAShortenedResult(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	b.Deploy("", b.Skill("export", "", func(_ context.Context, _ *skill.Call, in testbed.Text) (any, error) {
		return strings.Repeat(in.Text, 100_000) + "the end", nil
	}))
	for _, filler := range []string{"a", "0123456789"} { // in the journal, and in the object store
		first := b.Say(filler, testbed.Calling(filler, "export"))
		if request := sent.at(-1); len(request) > 40_000 || !slices.Contains(modeltest.Offered(request), wire.ReadResult) {
			t.Fatalf("a request of %d bytes offered %v", len(request), modeltest.Offered(request))
		}
		id := regexp.MustCompile(`with call "(\w+)"`).FindStringSubmatch(first.Text)[1]
		b.Shows(b.Say(filler, calling(wire.ReadResult, fmt.Sprintf(`{"call":%q,"offset":%d}`, id, 100_000*len(filler)))), "the end")
		b.Shows(b.Say("elsewhere", calling(wire.ReadResult, fmt.Sprintf(`{"call":%q}`, id))), "not_found")
	}
	if reply := b.Ask("direct", event.Request{Skill: "export", Arguments: text("0123456789")}); len(reply.Data) != 1_000_009 {
		t.Errorf("a direct call returned %d bytes", len(reply.Data))
	}
}

func TestOldTurnsAreSummarizedForTheModelAndForSkills(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	stop := b.Deploy("", b.Skill("recap", "context_summary: true", func(_ context.Context, call *skill.Call, _ testbed.Text) (any, error) {
		return "summary=" + call.Context.Summary, nil
	}))
	const turns = 3 * prompt.MaxTurns
	for i := range turns {
		b.Ask("s", event.Request{ID: fmt.Sprint(i), Message: fmt.Sprint("turn ", i)})
	}
	warm := modeltest.Users(sent.at(-1))
	stop()
	b.RedisURL = "redis://127.0.0.1:1"
	b.Agent("")
	b.Shows(b.Say("s", testbed.Calling("x", "recap")), "summary=results")
	cold := modeltest.Users(sent.at(-1))
	if len(warm) > prompt.MaxTurns+2 || !slices.Equal(cold[:len(cold)-1], warm) {
		t.Errorf("warm, the model was sent %q; cold, %q", warm, cold)
	}
	calls := b.Model.Calls.Load()
	if b.Ask("s", event.Request{ID: "0", Message: "turn 0"}); b.Model.Calls.Load() != calls {
		t.Error("a repeat of a summarized turn ran again")
	}
}

func TestTheModelSearchesForASkillThatWasNotOffered(t *testing.T) {
	b := newBed(t)
	sent := record(b)
	skills := []*testbed.Skill{b.Skill("tides", "description: Times of high and low water at a harbour.", nil)}
	for i := range 20 {
		skills = append(skills, b.Skill(fmt.Sprint("script", i), "description: Runs a script of rounds with a name and arguments.", nil))
	}
	b.Deploy("", skills...)
	b.Say("s", "run a script")
	if offered := modeltest.Offered(sent.at(0)); len(offered) != 9 || offered[8] != wire.SearchSkills || slices.Contains(offered, "tides") {
		t.Errorf("offered %v", offered)
	}
	b.Shows(b.Say("s", calling(wire.SearchSkills, `{"query":"\u0068arbour"}`)), "tides: Times of")
	if before, after := modeltest.Offered(sent.at(-2)), modeltest.Offered(sent.at(-1)); slices.Contains(before, "tides") || !slices.Contains(after, "tides") {
		t.Errorf("offered %v before the search and %v after it", before, after)
	}
}

func TestARepeatReturnsAReplyThatIsLargerThanAMessage(t *testing.T) {
	b := newBed(t)
	b.Deploy("")
	long := strings.Repeat("word ", 300_000) + "end"
	b.Model.Override(func(w http.ResponseWriter, _ []byte) bool {
		_, _ = fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":%q}}]}`, long)
		return true
	})
	for range 2 {
		if reply := b.Ask("s", event.Request{ID: "a", Message: "go on at length"}); reply.Text != long {
			t.Errorf("got %d of %d bytes", len(reply.Text), len(long))
		}
	}
}
