package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// narrator prints a session's story for a person.
type narrator struct {
	*bufio.Writer
	// width is how many characters of arguments or data are shown.
	width int
}

func tellStory(out io.Writer, s *inspect.Story, full bool) error {
	n := narrator{bufio.NewWriter(out), 200}
	if full {
		n.width = math.MaxInt
	}
	fmt.Fprintf(n, "Session %s of app %s: %s\n", s.Session, s.App, count(s.TurnCount, "turn"))
	if s.Erasing {
		fmt.Fprintln(n, "It is being erased.")
	}
	if s.AgentWorkers == 0 {
		fmt.Fprintln(n, "No agent worker is alive.")
	}
	for _, t := range slices.Concat(s.Turns, s.Unread) {
		n.turn(t)
	}
	for _, t := range s.Tasks {
		if t.Async {
			fmt.Fprintf(n, "\nOpen task %s · %s · %s\n", shortID(t.Call), t.Skill, clock(t.Since))
			n.line("progress", t.Progress)
			n.waits(t.Waiting)
		}
	}
	return n.Flush()
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

func joined(parts ...string) string {
	return oneLine(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · "))
}

// labelled is "" if value is.
func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

// line keeps every line of text within its column, so that none can pass for a label.
func (n narrator) line(label, text string) {
	if text = strings.TrimRight(plain(text), "\n "); text != "" {
		fmt.Fprintf(n, "  %-9s %s\n", label, strings.ReplaceAll(text, "\n", "\n            "))
	}
}

func took(from, to time.Time) string {
	if from.IsZero() || to.IsZero() {
		return ""
	}
	return span(to.Sub(from))
}

func tokens(u event.Usage) string {
	if u.TotalTokens == 0 {
		return ""
	}
	return fmt.Sprintf("%d+%d tokens", u.PromptTokens, u.CompletionTokens)
}

func (n narrator) turn(t *inspect.Turn) {
	title := "Request"
	if t.Number > 0 {
		title = fmt.Sprintf("Turn %d", t.Number)
	}
	fmt.Fprintf(n, "\n%s\n", joined(title, string(t.Status), clock(t.Accepted), took(t.Accepted, t.Ended), tokens(t.Usage),
		labelled("id", t.Request), labelled("user", t.User), labelled("agent", t.Agent)))
	n.line("question", t.Message)
	if t.Parent != "" {
		n.line("reports", oneLine(fmt.Sprintf("the task %s of request %s", t.Skill, t.Parent)))
	} else if len(t.Rounds) == 0 {
		n.line("skill", oneLine(t.Skill))
	}
	var offered []string
	for _, r := range t.Rounds {
		if !slices.Equal(r.Offered, offered) {
			offered = r.Offered
			n.line("offered", strings.Join(offered, ", "))
		}
		n.line("model", joined(r.Model, tokens(r.Usage), took(r.Asked, r.Answered)))
		n.line("said", r.Text)
		for _, c := range r.Calls {
			n.call(c, "")
		}
	}
	n.waits(t.Waiting)
	n.line("answer", t.Answer)
	n.line("data", brief(string(t.Data), n.width))
	if t.Error != nil {
		n.line("error", t.Error.Error())
	}
	for _, f := range t.Feedback {
		n.line("feedback", joined(fmt.Sprint(f.Score), f.Reason))
	}
}

func (n narrator) call(c *inspect.Call, indent string) {
	kind := cmp.Or(string(c.Role), "call")
	if c.Task {
		kind = "task"
	}
	head := joined(c.Skill+" "+c.Version+" "+brief(string(c.Arguments), n.width), c.Step, shortID(c.ID))
	if indent == "" {
		n.line(kind, head)
	} else {
		n.line("", indent+kind+" "+head)
	}
	indent += "  "
	for _, v := range c.Verdicts {
		n.line("", indent+joined(verdict(v), clock(v.At)))
	}
	for _, child := range c.Children {
		n.call(child, indent)
	}
	if c.Result != nil {
		n.line("", indent+joined("→ "+outcome(c.Result, n.width), took(cmp.Or(c.Sent, c.Opened), c.Ended)))
	} else if c.Progress != "" {
		n.line("", indent+"… "+brief(c.Progress, n.width))
	}
}

func outcome(o *wire.Outcome, width int) string {
	text := brief(cmp.Or(string(o.Data), o.Preview, o.Summary, "ok"), width)
	if o.Status != skill.StatusOK {
		text = brief(fmt.Sprintf("%s: %s", o.Code, o.Message), width)
	}
	if o.Cached {
		text += " (cached)"
	} else if o.Attempts > 1 {
		text += fmt.Sprintf(" (%d attempts)", o.Attempts)
	}
	return text
}

func (n narrator) waits(waits []inspect.Wait) {
	for _, w := range waits {
		until := ""
		if !w.Until.IsZero() {
			until = fmt.Sprintf("until %s (%s)", clock(w.Until), relative(w.Until))
		}
		if w.On == inspect.OnSkill {
			until = strings.Replace(until, "until", "must start by", 1)
		}
		n.line("waits on", joined(w.String(), fmt.Sprintf("since %s (%s)", clock(w.Since), relative(w.Since)), until))
	}
}
