package shop_test

import (
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/authoring/lint"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/model/standin"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skilltest"
	"github.com/skillbus/skillbus/skillworker"
)

func needPython(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
}

func TestLint(t *testing.T) {
	if report := lint.Paths([]string{"."}, nil, nil); report.Skills != 5 || len(report.Findings) > 0 {
		t.Errorf("got %v", report)
	}
}

func TestSkills(t *testing.T) {
	needPython(t)
	skilltest.Run(t, skilltest.Config{Paths: []string{"."}, Effectful: true})
}

// TestStory says what the README says to.
func TestStory(t *testing.T) {
	needPython(t)
	b := testbed.New(t)
	model := httptest.NewServer(standin.Handler())
	t.Cleanup(model.Close)
	b.ModelURL = model.URL + "/v1"
	b.SkillWorker(skillworker.Config{Paths: []string{"."}})
	b.Agent("")

	b.Shows(b.Say("s", "order status A-1042"), "Order A-1042 is shipped. Its parcel is at the depot in Leipzig.")
	b.Shows(b.Say("s", "lookup order A-1042"), "kettle", `"email":"***"`)

	refund := func(session, user string) event.Event {
		b.Submit(session, event.Request{ID: "r", Message: "refund order A-1043", User: &event.User{ID: user}})
		asked := b.Await(session, event.ApprovalNeeded, "r")
		if !strings.Contains(string(asked.Injected), "42.5") {
			t.Errorf("the approver is shown %s; want the amount", asked.Injected)
		}
		b.Must(b.Session(session).Approve(b.Ctx, asked.Call, nil))
		return b.Await(session, event.Reply, "r")
	}
	first := refund("s", "u1")
	b.Shows(first, "42.50 EUR")
	b.Shows(refund("again", "u1"), first.Text)
	b.Shows(refund("other", "u2"), "already_done")

	started := b.Say("s", "sales report 3")
	if len(started.Tasks) != 1 {
		t.Fatalf("got %+v; want a task", started)
	}
	if progress := b.Await("s", event.Progress, started.Request); !strings.HasSuffix(progress.Text, " of 3") {
		t.Errorf("the progress is %q", progress.Text)
	}
	b.Shows(b.Await("s", event.Reply, started.Tasks[0]), "3750 EUR")
}

func TestReportResumesFromItsCheckpoint(t *testing.T) {
	needPython(t)
	loaded, err := executor.Load(t.Context(), executor.Sources{Paths: []string{"sales_report"}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer loaded[0].Close()
	var news reporter
	got := loaded[0].Try(t.Context(), skill.Call{Arguments: []byte(`{"months":3}`), Reporter: &news,
		Context: skill.Context{Checkpoint: []byte(`{"done":2,"total":1}`)}})
	if want := (reporter{`{"done":3,"total":1601}`, "Month 3 of 3"}); !slices.Equal(news, want) || got.Status != skill.StatusOK {
		t.Errorf("got %+v after %q; want %q", got, news, want)
	}
}

type reporter []string

func (r *reporter) Progress(text string) { *r = append(*r, text) }

func (r *reporter) Checkpoint(state json.RawMessage) error {
	*r = append(*r, strings.ReplaceAll(string(state), " ", ""))
	return nil
}
