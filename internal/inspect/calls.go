package inspect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

// ErrNoCall means that no open call of the kind that was sought has such an id.
var ErrNoCall = errors.New("no such call")

// OpenCall is an unfinished call, as of the record Seq.
type OpenCall struct {
	Place
	Seq       uint64
	ID, Skill string
	Request   string
	Phase     session.Phase
	// Task is the id of the task that the call is, or is part of.
	Task string
}

// FindApproval returns the one call that waits for approval and whose id starts with prefix.
func (in Inspector) FindApproval(ctx context.Context, prefix string) (*OpenCall, error) {
	calls, err := in.Bus.TimedCalls(ctx, bus.AnySession, true)
	if err != nil {
		return nil, err
	}
	c, err := in.pick(ctx, calls, prefix)
	if err == nil && c.Phase != session.Approving {
		return nil, ErrNoCall
	}
	return c, err
}

// FindTask is FindApproval for what [Inspector.Tasks] lists.
func (in Inspector) FindTask(ctx context.Context, prefix string) (*OpenCall, error) {
	tasks, err := in.Tasks(ctx, "")
	if err != nil {
		return nil, err
	}
	calls := map[string]wire.Session{}
	for _, t := range tasks {
		calls[t.Call] = t.Name()
	}
	return in.pick(ctx, calls, prefix)
}

func (in Inspector) pick(ctx context.Context, calls map[string]wire.Session, prefix string) (*OpenCall, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	maps.DeleteFunc(calls, func(id string, _ wire.Session) bool { return prefix == "" || !strings.HasPrefix(id, prefix) })
	ids := slices.Sorted(maps.Keys(calls))
	if len(ids) == 0 {
		return nil, ErrNoCall
	}
	if len(ids) > 1 {
		return nil, fmt.Errorf("%d calls start with %s, such as %s and %s; give more of the id", len(ids), prefix, ids[0], ids[1])
	}
	s := calls[ids[0]]
	f, err := in.tail(ctx, s, 0)
	if err != nil {
		return nil, err
	}
	c := f.state.Call(ids[0])
	if c == nil {
		return nil, ErrNoCall
	}
	open := &OpenCall{Place: placeOf(s), Seq: f.state.Seq, ID: c.ID, Skill: c.Skill, Request: f.state.OriginOf(c).ID, Phase: c.Phase}
	for ; c != nil; c = f.state.Call(c.Parent) {
		if c.Origin != nil {
			open.Task = c.ID
		}
	}
	return open, nil
}

// Result returns the result that an open call has been given since, or nil if it has none yet.
func (in Inspector) Result(ctx context.Context, c *OpenCall) (*wire.Outcome, error) {
	for e, err := range (store.Journal{Bus: in.Bus}).Entries(ctx, c.Name(), c.Seq) {
		if err != nil {
			return nil, err
		}
		for _, f := range e.Facts {
			for _, change := range []*session.Change{f.Changed, f.Completed} {
				if change != nil && change.Call == c.ID && change.Outcome != nil {
					return change.Outcome, nil
				}
			}
		}
	}
	return nil, nil
}
