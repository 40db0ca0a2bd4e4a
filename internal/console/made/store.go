// Package made stores and serves the skills that operators make in the console. They are kept in
// NATS, and every gateway runs those that its [Policy] allows.
package made

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	topic bus.Topic = "made" // <skill>.<version>

	// MaxVersions bounds the store, since each version takes a connection in each gateway.
	MaxVersions = 100
)

// ErrRefused means that the store cannot take a version.
var ErrRefused = errors.New("nothing was stored")

// Skill is one stored version. It never changes, so what was tried in shadow is what goes live.
type Skill struct {
	Manifest skill.Manifest `json:"manifest"`
	By       string         `json:"by"`
	At       time.Time      `json:"at"`
}

// Store holds the versions.
type Store struct {
	bus    *bus.Bus
	stream *bus.Stream
}

// Open creates the store if it is missing.
func Open(ctx context.Context, b *bus.Bus) (Store, error) {
	s := Store{b, b.Declare("MADE", jetstream.StreamConfig{Subjects: []string{topic.Subject("*", "*")}, MaxMsgs: MaxVersions})}
	return s, b.Ensure(ctx, s.stream)
}

func subject(name, version string) string { return topic.Subject(name, bus.VersionToken(version)) }

// Add stores a version that [Policy.Check] has passed.
func (s Store) Add(ctx context.Context, m skill.Manifest, by string) error {
	_, err := s.stream.Swap(ctx, subject(m.Name, m.Version), 0, wire.JSON(Skill{m, by, time.Now().UTC()}))
	switch {
	case errors.Is(err, bus.ErrConflict):
		return fmt.Errorf("%s exists already; %w", catalog.Ref(m.Name, m.Version), ErrRefused)
	case errors.Is(err, bus.ErrFull):
		return fmt.Errorf("the console keeps at most %d versions, so delete one first; %w", MaxVersions, ErrRefused)
	}
	return err
}

// Delete removes a stored version. Its workers stop soon after.
func (s Store) Delete(ctx context.Context, m *skill.Manifest) error {
	return s.stream.Purge(ctx, subject(m.Name, m.Version), math.MaxInt64)
}

// List returns every version, oldest first.
func (s Store) List(ctx context.Context) ([]Skill, error) {
	skills := []Skill{}
	for m, err := range s.stream.Walk(ctx, topic.Subject("*", "*"), 0) {
		if err != nil {
			return nil, err
		}
		var each Skill
		if wire.Unmarshal(m.Data, &each) == nil {
			skills = append(skills, each)
		}
	}
	return skills, nil
}

// edition differs after any change to the store.
type edition struct{ last, count uint64 }

func (s Store) edition(ctx context.Context) (edition, error) {
	info, err := s.stream.Info(ctx, "")
	if bus.Missing(err) { // NATS has lost its data
		return edition{}, errors.Join(err, s.bus.Ensure(ctx, s.stream))
	} else if err != nil {
		return edition{}, err
	}
	return edition{info.State.LastSeq, info.State.Msgs}, nil
}
