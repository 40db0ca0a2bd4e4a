package think

import (
	"context"
	"errors"
	"slices"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/prompt"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

var (
	// ErrNotOffered means that selection would not have offered the version.
	ErrNotOffered = errors.New("the version would not have been offered")
	// ErrNoRoom means that live turns may need all that the model has left.
	ErrNoRoom = errors.New("the model has no room for a side request")
)

// Suppose asks the turn's next question on the side, as if a version of the view were live. It
// runs nothing, publishes nothing, and is not counted against the app's tokens.
func (t *Thinker) Suppose(ctx context.Context, id wire.Session, s *session.State, view *catalog.View, v *catalog.Version) (model.Answer, error) {
	a, err := t.agent(id.App, s.Turn.Agent)
	if err != nil {
		return model.Answer{}, err
	}
	q := &question{Thinker: t, session: id, state: s, agent: a}
	offer := q.offer(ctx, t.sideShelf(view, v))
	if !slices.Contains(offer.names, v.Name) {
		return model.Answer{}, ErrNotOffered
	}
	if a.chain[0].Throttled() || a.side.Throttled() || !t.limits.spare(ctx, new(t.config.Models[a.Models[0]])) {
		return model.Answer{}, ErrNoRoom
	}
	request := model.Request{OutputSchema: a.OutputSchema,
		Messages: prompt.Of(s).Messages(offer.system, prompt.NewBudget(a.ContextTokens, offer.system, offer.tools))}
	request.Tools = offer.toolsFor(request.Messages)
	return model.Chain{a.side}.Complete(ctx, request)
}

// sideShelf is the shelf of a view, as it would be with a version live.
func (t *Thinker) sideShelf(view *catalog.View, v *catalog.Version) *shelf {
	live := t.currentShelf()
	side, ok := live.sides.Load(v)
	if !ok {
		side, _ = live.sides.LoadOrStore(v, t.newShelf(view.Supposing(v), nil))
	}
	return side.(*shelf)
}
