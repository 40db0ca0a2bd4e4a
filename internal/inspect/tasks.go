package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Task is an async call that has not ended, or any call that its skill has left pending.
type Task struct {
	Place
	// Seq is that of the session's last record. A watch goes on from it.
	Seq       uint64          `json:"seq"`
	Request   string          `json:"request"`
	Call      string          `json:"call"`
	Skill     string          `json:"skill"`
	Version   string          `json:"version"`
	Arguments json.RawMessage `json:"arguments"`
	User      string          `json:"user,omitempty"`
	Async     bool            `json:"async"`
	Stopping  bool            `json:"stopping,omitempty"`
	Since     time.Time       `json:"since"`
	Progress  string          `json:"progress,omitempty"`
	Waiting   []Wait          `json:"waiting,omitempty"`
}

// Tasks lists the open tasks, oldest first. Whatever is unfinished has a message in some queue
// that will wake it, so only the sessions that those queues name are read.
func (in Inspector) Tasks(ctx context.Context, app string) ([]Task, error) {
	match, err := sessionsOf(app)
	if err != nil {
		return nil, err
	}
	found := map[wire.Session]bool{}
	add := func(s wire.Session) {
		if app == "" || s.App == app {
			found[s] = true
		}
	}
	view := in.Catalog.View()
	children := childrenOfTasks(view)
	// In the order in which a call moves between them, so that it does not slip through.
	if err := in.calling(ctx, view, children, add); err != nil {
		return nil, err
	}
	reports, err := in.Bus.Results.Subjects(ctx, bus.Result.Of(match))
	if err != nil {
		return nil, err
	}
	for subject := range reports {
		if _, s, ok := bus.Split(subject); ok {
			add(s)
		}
	}
	if err := in.timed(ctx, match, children, add); err != nil {
		return nil, err
	}
	tasks, err := gather(ctx, slices.Collect(maps.Keys(found)), func(ctx context.Context, s wire.Session) ([]Task, error) {
		f, err := in.tail(ctx, s, 0)
		if unreadable(err) {
			in.Bus.Log.Warn("left out the tasks of a session", "app", s.App, "session", s.ID, "error", err)
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return in.tasksOf(ctx, s, f)
	})
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Call, b.Call)) })
	return tasks, err
}

// childrenOfTasks names the skills that an async one may call, at any depth.
func childrenOfTasks(view *catalog.View) map[string]bool {
	children := map[string]bool{}
	var visit func(*catalog.Version)
	visit = func(parent *catalog.Version) {
		for _, name := range manifest.Uses(parent.Manifest) {
			if s := view.Skill(name); s != nil && !children[name] {
				children[name] = true
				for _, v := range s.Versions {
					visit(v)
				}
			}
		}
	}
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			if v.Async {
				visit(v)
			}
		}
	}
	return children
}

// calling finds the sessions with a queued or running call that may belong to a task.
func (in Inspector) calling(ctx context.Context, view *catalog.View, children map[string]bool, add func(wire.Session)) error {
	queues, err := in.Bus.Calls.Subjects(ctx, ">")
	if err != nil {
		return err
	}
	for subject := range queues {
		name, version := bus.SplitCall(subject)
		if v := view.Version(name, version); v != nil && !v.Async && !children[name] {
			continue
		}
		floor, err := in.Bus.Calls.Floor(ctx, bus.CallConsumer(name, version))
		if err != nil {
			return err
		}
		for m, err := range in.Bus.Calls.Scan(ctx, bus.Range{Subject: subject, After: floor}) {
			if err != nil {
				return err
			}
			s := gjson.GetBytes(m.Data, "session")
			add(wire.Session{App: s.Get("app").Str, ID: s.Get("id").Str})
		}
	}
	return nil
}

// timed finds the sessions with a pending call, or with an approval that a task may be waiting for.
func (in Inspector) timed(ctx context.Context, match wire.Session, children map[string]bool, add func(wire.Session)) error {
	pending, err := in.Bus.TimedCalls(ctx, match, false)
	for _, s := range pending {
		add(s)
	}
	if err != nil || len(children) == 0 {
		return err
	}
	listed, err := in.listedApprovals(ctx, match, 0)
	for _, a := range listed {
		if children[a.Approval.Skill] {
			add(a.Session)
		}
	}
	return err
}

func (in Inspector) tasksOf(ctx context.Context, s wire.Session, f *fold) ([]Task, error) {
	tasks := []Task{}
	for _, c := range f.state.Calls {
		if c.Origin == nil && c.Phase != session.Pending || c.Phase == session.Done {
			continue
		}
		call, origin := f.calls[c.ID], f.state.OriginOf(c)
		progress, err := in.progress(ctx, s, f, call)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, Task{Place: placeOf(s), Seq: f.state.Seq, Request: origin.ID, Call: c.ID, Skill: c.Skill,
			Version: c.Version, Arguments: call.Arguments, User: origin.User.Key(), Async: c.Origin != nil, Stopping: c.Stopping,
			Since: call.Opened, Progress: progress, Waiting: f.waits(call)})
	}
	return tasks, nil
}

// progress returns the latest word from a call or its children.
func (in Inspector) progress(ctx context.Context, s wire.Session, f *fold, call *Call) (string, error) {
	if c := f.state.Call(call.ID); call.Progress == "" && c != nil && c.ProgressAt != 0 { // it is older than the fold
		for m, err := range in.Bus.RecordsBack(ctx, s) {
			if err != nil {
				return "", err
			}
			if e := gjson.GetManyBytes(m.Data, "type", "call", "text"); e[0].Str == string(event.Progress) && e[1].Str == call.ID {
				return e[2].Str, nil
			}
		}
	}
	for _, child := range slices.Backward(call.Children) {
		if text, err := in.progress(ctx, s, f, child); text != "" || err != nil {
			return text, err
		}
	}
	return call.Progress, nil
}
