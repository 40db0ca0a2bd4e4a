package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/skill"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "jobs.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBatchResumesWithNothingRunTwiceOrLost(t *testing.T) {
	const total = 120
	b := newBed(t)
	var mu sync.Mutex
	var ordered []string
	halfway, resumed := make(chan struct{}), make(chan struct{})
	work := b.Skill("work", "", func(_ context.Context, call *skill.Call, in testbed.Text) (any, error) {
		if in.Text == "060" {
			close(halfway)
			<-resumed
		}
		if mu.Lock(); call.Context.SessionID == "thread" {
			ordered = append(ordered, in.Text)
		}
		mu.Unlock()
		return in.Text, nil
	})
	b.Deploy("", work)
	var text strings.Builder
	for i := 0; i < total; i += 3 { // the two equal lines must both run
		fmt.Fprintf(&text, `{"session":"thread","skill":"work","arguments":{"text":"%03d"}}`+"\n", i)
		text.WriteString(strings.Repeat(`{"skill":"work","arguments":{"text":"same"}}`+"\n", 2))
	}
	jobs := save(t, text.String())
	out := strings.TrimSuffix(jobs, ".jsonl") + ".replies.jsonl"

	first := b.run("batch", jobs, "--parallel", "2")
	<-halfway
	b.run("batch", jobs).exits(1, "another `skillbus batch`")
	first.interrupt()
	first.exits(1, "goes on from here")
	info, err := os.Stat(out)
	b.Must(err)
	b.Must(os.Truncate(out, info.Size()-20)) // as a kill in mid-write leaves it
	close(resumed)

	b.run("batch", jobs, "--app", "other").exits(1, "begun with --app cli")
	for range 2 {
		b.run("batch", jobs).exits(0, "120 of 120 done")
	}
	replies, err := os.ReadFile(out)
	b.Must(err)
	lines := map[int]bool{}
	for line := range strings.Lines(string(replies)) {
		reply := decode[placedReply](t, line)
		if lines[reply.Line] || reply.Status != event.OK {
			t.Errorf("repeated or failed: %s", line)
		}
		lines[reply.Line] = true
	}
	if len(lines) != total || work.Runs.Load() != total || !slices.IsSorted(ordered) {
		t.Errorf("%d replies and %d runs, in the order %v", len(lines), work.Runs.Load(), ordered)
	}
}

func TestBatchRunsAnewOnlyWithoutItsReplies(t *testing.T) {
	b := newBed(t)
	work := b.Skill("work", "", nil)
	b.Deploy("", work)
	jobs := save(t, `{"skill":"work","arguments":{"text":"x"}}`+"\n"+`{"skill":"absent"}`)
	b.run("batch", jobs, "--out", jobs).exits(1, "pick another --out")
	for runs := range int64(2) {
		b.run("batch", jobs, "--out", jobs+".out").exits(1, "2 of 2 done, 1 not ok")
		if b.Must(os.Remove(jobs + ".out")); work.Runs.Load() != runs+1 {
			t.Errorf("work ran %d times, want %d", work.Runs.Load(), runs+1)
		}
	}
}

func TestBatchFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"message\":\"é\"}\n{\"message\":\"b\",\"session\":\"s\"}\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, wide, "\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"),
		strings.TrimSpace(strings.ReplaceAll(clean, "session", "Session"))} {
		jobs, err := readJobs(save(t, text))
		if err != nil || len(jobs) != 2 || jobs[0].Message != "é" || jobs[1].Session != "s" {
			t.Errorf("%q gave %v, %v", text, jobs, err)
		}
	}
}

func TestBatchNamesBadLines(t *testing.T) {
	const good = `{"id":"a","message":"hi"}`
	for line, want := range map[string]string{
		`hello`:                            "want one JSON object a line",
		`{"message":"hi"},`:                "broken JSON",
		`{"message":"hi"`:                  "broken JSON",
		`{"message":" "}`:                  "message is missing",
		`{"message":"hi","id":7}`:          "id cannot be a JSON number",
		`{"message":"hi","sesion":"s"}`:    `unknown field "sesion"`,
		`{"message":"hi","session":7}`:     "session must be a string",
		`{"message":"hi","session":"a b"}`: "session name",
		good:                               "line 1 has the same id",
		"{\"message\":\"caf\xe9\"}":        "the file is not UTF-8",
		`{"message":"` + strings.Repeat("x", event.MaxBytes) + `"}`: "the request is over the limit",
	} {
		if _, err := readJobs(save(t, good+"\n\n"+line+"\n")); err == nil || !strings.Contains(err.Error(), "jobs.jsonl:3: "+want) {
			t.Errorf("%.40s: got %v, want %q", line, err, want)
		}
	}
}
