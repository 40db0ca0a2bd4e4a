// Package inspect is the read side for operators: sessions, approvals, tasks and skills, as the
// command line and the console show them. Arguments are masked as their manifests ask.
//
// Where a method takes an app to filter by, "" means all.
package inspect

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
)

// ErrNoSession means that nothing is stored of a session: it was never used, or it was erased.
var ErrNoSession = errors.New("no such session")

// LacksJetStream reports whether err means that the server or the account has none, as an app's own account has not.
func LacksJetStream(err error) bool {
	return errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount)
}

// Inspector reads a deployment. It is safe for concurrent use.
type Inspector struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
}

// Place names a session in a listing.
type Place struct {
	App     string `json:"app"`
	Session string `json:"session"`
}

func placeOf(s wire.Session) Place { return Place{s.App, s.ID} }

// Name is the session as the bus names it.
func (p Place) Name() wire.Session { return wire.Session{App: p.App, ID: p.Session} }

// sessionsOf matches the sessions of an app.
func sessionsOf(app string) (wire.Session, error) {
	if app == "" {
		return bus.AnySession, nil
	}
	return wire.Session{App: app, ID: "*"}, event.CheckName("app", app)
}

// filter is the subject of these sessions in a stream that holds nothing else.
func filter(t bus.Topic, s wire.Session) string {
	if s == bus.AnySession {
		return ""
	}
	return t.Of(s)
}

// gather calls read for each item, several at a time, and joins what they return in order.
func gather[In, Out any](ctx context.Context, items []In, read func(context.Context, In) ([]Out, error)) ([]Out, error) {
	parts := make([][]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, item := range items {
		group.Go(func() (err error) {
			parts[i], err = read(ctx, item)
			return err
		})
	}
	err := group.Wait()
	joined := []Out{}
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined, err
}
