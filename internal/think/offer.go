package think

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// shelf is the live skills of one view of the catalog, indexed.
type shelf struct {
	view      *catalog.View
	manifests []*skill.Manifest
	index     *selection.Index
	// sides holds a *shelf for each *catalog.Version in shadow.
	sides sync.Map
}

// currentShelf keeps the index while only workers come and go.
func (t *Thinker) currentShelf() *shelf {
	view, old := t.catalog.View(), t.shelf.Load()
	if old != nil && old.view == view {
		return old
	}
	next := t.newShelf(view, old)
	if !t.shelf.CompareAndSwap(old, next) {
		return t.shelf.Load()
	}
	return next
}

func (t *Thinker) newShelf(view *catalog.View, old *shelf) *shelf {
	next := &shelf{view: view}
	for _, s := range view.Skills {
		if v := s.Foremost(); v != nil {
			next.manifests = append(next.manifests, v.Manifest)
		}
	}
	if old != nil && slices.Equal(old.manifests, next.manifests) {
		next.index = old.index
	} else {
		next.index = selection.New(next.manifests, t.vectors)
	}
	return next
}

// offer is what the model is told that it can do.
type offer struct {
	shelf  *shelf
	allow  func(*skill.Manifest) bool
	system string
	names  []string
	tools  []chat.Tool
}

func (q *question) offer(ctx context.Context, from *shelf) *offer {
	o := &offer{shelf: from, system: q.agent.SystemPrompt}
	o.allow = func(m *skill.Manifest) bool {
		v := o.shelf.view.Skill(m.Name).Route(q.session)
		return v != nil && q.agent.Allows(v.Manifest) && q.state.Turn.User.HasAny(v.Roles)
	}
	query := selection.Query{Allow: o.allow, Max: q.agent.MaxSkills}
	if len(o.shelf.manifests) > selection.OfferAll {
		describe(q.state, &query)
	}
	var partial bool
	o.names, partial = o.shelf.index.Select(ctx, query)
	if partial { // what the model searched for in this turn is offered beside the selection
		for _, name := range q.state.Turn.Found {
			if !slices.Contains(o.names, name) && o.shelf.view.Skill(name) != nil && o.allow(&skill.Manifest{Name: name}) {
				o.names = append(o.names, name)
			}
		}
	}
	o.tools = make([]chat.Tool, 0, len(o.names)+2)
	for _, name := range o.names {
		o.tools = append(o.tools, o.tool(name, q.session))
	}
	if q.agent.Mode == config.Planner {
		o.system, o.tools = o.system+planning(o.tools), []chat.Tool{runPlan}
	}
	if partial {
		o.tools = append(o.tools, selection.SearchTool)
	}
	return o
}

// tool describes the version that the session will call, which on a canary is not the indexed one.
func (o *offer) tool(name string, s wire.Session) chat.Tool {
	versions := o.shelf.view.Skill(name)
	if v := versions.Route(s); v != versions.Foremost() {
		return selection.Export(v.Manifest)
	}
	return o.shelf.index.Tool(name)
}

// toolsFor adds the way to read on, if the model is shown only part of a result.
func (o *offer) toolsFor(messages []chat.Message) []chat.Tool {
	if slices.ContainsFunc(messages, func(m chat.Message) bool { return m.Role == chat.ToolResult && session.IsShortened(m.Text) }) {
		return append(slices.Clip(o.tools), readResult)
	}
	return o.tools
}

// lookBack is how many earlier turns have a say in selection.
const lookBack = 3

// describe tells the query what the conversation is about. It leaves out the turn's own calls,
// so that the tools stay the same from round to round and the provider's prompt cache holds.
func describe(s *session.State, query *selection.Query) {
	query.Message = s.Turn.Message
	if s.Turn.Task != nil {
		query.InUse = []string{s.Turn.Skill}
	}
	for _, past := range slices.Backward(s.History[max(len(s.History)-lookBack, 0):]) {
		for _, m := range slices.Backward(past.Messages) {
			if m.Role == chat.User {
				query.Earlier = append(query.Earlier, m.Text)
			}
			for _, call := range m.Calls {
				query.InUse = append(query.InUse, call.Name)
			}
		}
		query.InUse = append(query.InUse, past.Found...)
	}
}

func planning(skills []chat.Tool) string {
	var text strings.Builder
	text.WriteString("\n\nTo act, call " + wire.RunPlan + " once with every step that the request needs. If the plan fails, " +
		"write a new one for what is left, without repeating what succeeded. A step may use these skills:\n")
	for _, t := range skills {
		fmt.Fprintf(&text, "\n## %s\n%s\nArguments: %s\n", t.Name, t.Description, t.Schema)
	}
	return text.String()
}
