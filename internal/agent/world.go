package agent

import (
	"context"
	"errors"

	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// world is the real [keeper.World] of one session.
type world struct {
	*worker
	id wire.Session
}

func (w world) Env() session.Env { return &env{world: w, view: w.catalog.View(), now: wire.Now()} }

func (w world) Load(ctx context.Context, known *session.State) (*session.State, error) {
	return w.store.Load(ctx, w.id, known)
}

func (w world) Append(ctx context.Context, before *session.State, step session.Step) (stored bool, err error) {
	step.State.Seq, err = w.store.Journal.Append(ctx, w.id, step.Record)
	if errors.Is(err, bus.ErrConflict) {
		return false, nil
	}
	if err == nil {
		w.monitor.Appended(w.id, before, step.Record, w.release.appended(w.id, before, step))
	}
	return err == nil, err
}

func (w world) Next(ctx context.Context, id session.Lane, after, reached uint64) (*session.Message, error) {
	l := w.lanes[id]
	m, err := l.Stream().NextAsOf(ctx, l.topic.Of(w.id), after, reached)
	if errors.Is(err, bus.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return new(w.message(l, m)), nil
}

func (w world) Born(id session.Lane) wire.Instant { return w.lanes[id].born() }

// env fixes the time and the catalog for one decision.
type env struct {
	world
	view *catalog.View
	now  wire.Instant
}

func (e *env) Session() wire.Session { return e.id }
func (e *env) Now() wire.Instant     { return e.now }
func (e *env) Token() string         { return nuid.Next() }
func (e *env) Refusal() *event.Error { return e.upkeep.Refusal() }

func (e *env) Agent(name string) (session.Agent, error) { return e.thinker.Rules(e.id.App, name) }

func (e *env) Route(name string, stable bool) (m *skill.Manifest, canary bool) {
	s := e.view.Skill(name)
	v := s.Route(e.id)
	if stable && s != nil {
		v = s.Stable
	}
	if v == nil {
		return nil, false
	}
	return v.Manifest, v.Canary
}

func (e *env) Manifest(name, version string) *skill.Manifest {
	if v := e.view.Version(name, version); v != nil {
		return v.Manifest
	}
	return nil
}
