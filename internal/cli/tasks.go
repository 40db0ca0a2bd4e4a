package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/launch"
)

type tasksCommand struct {
	App   string `placeholder:"NAME" help:"Only this app's."`
	Watch bool   `help:"Print a line for each task, its progress and its end, until Ctrl-C."`
	format
}

func (*tasksCommand) Help() string {
	return `Examples:

	skillbus tasks
	skillbus tasks --app shop --watch`
}

func (c *tasksCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	r, err := root.connect(ctx, console)
	if err != nil {
		return err
	}
	defer r.close()
	if c.Watch {
		if err := c.watch(ctx, console, r); ctx.Err() == nil {
			return err
		}
		return nil
	}
	tasks, err := r.Tasks(ctx, c.App)
	if err != nil {
		return err
	}
	return table[inspect.Task]{
		header: "CALL\tAPP\tSESSION\tSKILL\tSTARTED\tWAITS ON\tPROGRESS",
		empty:  "No task is open.",
		row: func(t inspect.Task) []any {
			return []any{shortID(t.Call), t.App, t.Session, t.Skill, relative(t.Since), dash(waitsOn(t.Waiting)), dash(brief(t.Progress, 80))}
		},
	}.print(console, c.format, tasks)
}

func waitsOn(waits []inspect.Wait) string {
	var names []string
	for _, w := range waits[:min(len(waits), 3)] {
		names = append(names, w.String())
	}
	return strings.Join(names, ", ")
}

// taskNews is one line of --watch.
type taskNews struct {
	At time.Time `json:"at"`
	// Type is open, progress, or how the task ended.
	Type string `json:"type"`
	inspect.Place
	Call  string `json:"call"`
	Skill string `json:"skill"`
	Text  string `json:"text,omitempty"`
}

// watch looks for new tasks every second, and follows each from there to its end.
func (c *tasksCommand) watch(ctx context.Context, console *launch.Console, r *remote) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var printing sync.Mutex
	tell := func(n taskNews) {
		printing.Lock()
		defer printing.Unlock()
		if c.JSON {
			_ = printJSON(console.Out, n)
			return
		}
		fmt.Fprintln(console.Out, strings.TrimSpace(fmt.Sprintf("%s  %s  %s/%s  %s  %s  %s",
			n.At.Local().Format(time.TimeOnly), shortID(n.Call), n.App, n.Session, n.Skill, n.Type, brief(n.Text, 200))))
	}
	fmt.Fprintln(console.Err, "Watching tasks. Ctrl-C stops.")
	for known := map[string]bool{}; ; {
		tasks, err := r.Tasks(ctx, c.App)
		if err != nil && r.Bus.Conn.IsConnected() {
			return err
		}
		for _, t := range tasks {
			if !known[t.Call] {
				known[t.Call] = true
				following.Go(func() { followTask(ctx, r.session(t.Place), t, tell) })
			}
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
	}
}

func followTask(ctx context.Context, session client.Session, t inspect.Task, tell func(taskNews)) {
	say := func(at time.Time, kind, text string) { tell(taskNews{at, kind, t.Place, t.Call, t.Skill, text}) }
	// A workflow's progress comes from its steps, whose events name only the request.
	composite := slices.ContainsFunc(t.Waiting, func(w inspect.Wait) bool { return w.Call != t.Call })
	say(t.Since, "open", t.Progress)
	for e, err := range session.Watch(ctx, t.Seq, client.LeaveData()) {
		switch {
		case err != nil:
		case e.Type == event.Progress && (e.Call == t.Call || composite && e.Request == t.Request && e.Skill != t.Skill):
			say(e.At, "progress", e.Text)
		case e.Type == event.Reply && (e.Request == t.Call || !t.Async && e.Request == t.Request || !t.Async && e.Parent == t.Request):
			if e.Error != nil {
				e.Text = e.Error.Error()
			}
			say(e.At, string(e.Status), e.Text)
			return
		}
	}
}
