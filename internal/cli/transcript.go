package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// transcript shows turns as they happen: answers on standard output, all else on standard error.
type transcript struct {
	console *launch.Console

	mu sync.Mutex
	// shown is the text streamed so far, of the attempt that last names.
	shown strings.Builder
	last  event.Delta
	// midLine is the stream whose last line is unfinished, or nil.
	midLine io.Writer
	// prompted is the prompt on that line.
	prompted string
}

func (t *transcript) endLine() {
	if t.midLine != nil {
		fmt.Fprintln(t.midLine)
		t.midLine, t.prompted = nil, ""
	}
}

func (t *transcript) write(text string) {
	if text = plain(text); text == "" {
		return
	}
	if t.midLine != t.console.Out {
		t.endLine()
	}
	fmt.Fprint(t.console.Out, text)
	if t.midLine = t.console.Out; strings.HasSuffix(text, "\n") {
		t.midLine = nil
	}
}

// note says one line that is no part of an answer.
func (t *transcript) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endLine()
	fmt.Fprintln(t.console.Err, "  "+strings.ReplaceAll(plain(fmt.Sprintf(format, args...)), "\n", " "))
}

// prompt leaves the cursor after text. The Enter that a person types ends the line, which entered records.
func (t *transcript) prompt(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.prompted != text {
		t.endLine()
		fmt.Fprint(t.console.Err, text)
		t.midLine, t.prompted = t.console.Err, text
	}
}

// status rewrites the terminal's last line.
func (t *transcript) status(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(t.console.Err, "\r  %-70s", text)
	t.midLine = t.console.Err
}

func (t *transcript) entered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.midLine, t.prompted = nil, ""
}

// interrupted records that the terminal has echoed ^C.
func (t *transcript) interrupted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.midLine = t.console.Err
}

func (t *transcript) delta(d event.Delta) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if d.Request != t.last.Request || d.Attempt > t.last.Attempt {
		t.endLine()
		t.shown.Reset()
		t.last = d
	}
	if d.Attempt == t.last.Attempt && d.Offset == t.shown.Len() { // after a gap, the reply brings the rest
		t.shown.WriteString(d.Text)
		t.write(d.Text)
	}
}

func (t *transcript) event(e event.Event) {
	switch e.Type {
	case event.CallStarted:
		for _, c := range e.Calls {
			t.note("→ %s %s", c.Skill, brief(string(c.Arguments), 200))
		}
	case event.CallFinished:
		for _, c := range e.Calls {
			if c.ErrorCode != "" {
				t.note("✗ %s: %s", c.Skill, c.ErrorCode)
			}
		}
	case event.Progress:
		t.note("… %s: %s", e.Skill, brief(e.Text, 200))
	case event.ApprovalNeeded:
		t.note("? %s needs approval: %s", e.Skill, strings.TrimSpace(exact(e.Arguments)+" "+exact(e.Injected)))
	case event.ApprovalResolved, event.ApprovalRefused:
		t.note("%s", verdict(inspect.VerdictOf(&e, time.Time{})))
	}
}

// howToApprove is for an approval that is not asked for on the spot.
func (t *transcript) howToApprove(e *event.Event) {
	as := ""
	if len(e.Roles) > 0 {
		as = " --by NAME --roles " + e.Roles[0]
	}
	t.note("Waiting for: skillbus approve %s%s", shortID(e.Call), as)
}

// reply prints what has not been streamed of the answer.
func (t *transcript) reply(e *event.Event) {
	t.mu.Lock()
	rest, continues := strings.CutPrefix(e.Text, t.shown.String())
	if !continues || e.Request != t.last.Request {
		t.endLine()
		rest = e.Text
	}
	t.write(rest)
	t.endLine()
	t.shown.Reset()
	t.last = event.Delta{}
	if len(e.Data) > 0 && !json.Valid([]byte(e.Text)) { // a structured answer's text is its data
		fmt.Fprintln(t.console.Out, exact(e.Data))
	}
	t.mu.Unlock()
	if e.Error != nil {
		t.note("%s: %v", e.Status, e.Error)
	} else if e.Status != event.OK {
		t.note("%s", e.Status)
	}
	for _, task := range e.Tasks {
		t.note("Task %s has started.", shortID(task))
	}
}

// shortID is enough of a call's id to name it.
func shortID(call string) string { return call[:min(len(call), 10)] }

func verdict(v inspect.Verdict) string {
	text := v.Outcome
	if v.Outcome == "refused" {
		text = "refused the answer of " + cmp.Or(v.By, "someone unnamed")
	} else if v.By != "" {
		text += " by " + v.By
	}
	if v.Reason != "" {
		text += ": " + v.Reason
	}
	return oneLine(text)
}
