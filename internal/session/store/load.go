package store

import (
	"context"
	"errors"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

var errBrokenChain = errors.New("the journal is missing records of the session")

// Reader is the part of [Journal] that loading a session needs.
type Reader interface {
	Last(ctx context.Context, s wire.Session) (*Entry, error)
	After(ctx context.Context, s wire.Session, seq uint64) (*Entry, error)
}

// Load is [Journal.Load] for any Reader.
func Load(ctx context.Context, j Reader, s wire.Session, better func(last *Entry) *session.State) (*session.State, error) {
	last, err := j.Last(ctx, s)
	if errors.Is(err, bus.ErrNotFound) {
		return &session.State{}, nil
	}
	if err != nil {
		return nil, err
	}
	if better != nil {
		if known := better(last); known != nil && known.Seq > last.From {
			if state, err := replay(ctx, j, s, known, known.Seq, last); !errors.Is(err, errBrokenChain) {
				return state, err
			}
		}
	}
	return replay(ctx, j, s, &session.State{}, last.From, last)
}

// replay applies the records after a sequence, up to last, checking that each follows the one before.
func replay(ctx context.Context, j Reader, s wire.Session, state *session.State, after uint64, last *Entry) (*session.State, error) {
	for state.Token != last.Token {
		next := last
		if after != last.Prev {
			var err error
			if next, err = j.After(ctx, s, after); errors.Is(err, bus.ErrNotFound) {
				return nil, errBrokenChain
			} else if err != nil {
				return nil, err
			}
		}
		if next.Seq > last.Seq || !state.Precedes(&next.Record) {
			return nil, errBrokenChain
		}
		state, after = state.Apply(&next.Record, next.Seq), next.Seq
	}
	return state, nil
}
