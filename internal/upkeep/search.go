package upkeep

import (
	"context"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// StoredCall is a message of the calls stream.
type StoredCall struct {
	ID, Subject string
	Sequence    uint64
}

// callSearch finds sessions' calls. Their subjects name no session, so it takes a pass over the
// stream, and all who ask while one pass runs share the next.
type callSearch struct {
	passing sync.Mutex
	mu      sync.Mutex
	next    *pass
}

type pass struct {
	found map[wire.Session][]StoredCall
	until time.Time
	run   sync.Once
	err   error
}

// StoredCalls returns a session's calls that were queued before a time and are still stored, and maybe later ones.
func (u *Upkeep) StoredCalls(ctx context.Context, id wire.Session, until time.Time) ([]StoredCall, error) {
	s := &u.search
	s.mu.Lock()
	if s.next == nil {
		s.next = &pass{found: map[wire.Session][]StoredCall{}}
	}
	p := s.next
	if p.found[id] = nil; until.After(p.until) {
		p.until = until
	}
	s.mu.Unlock()

	p.run.Do(func() {
		s.passing.Lock()
		defer s.passing.Unlock()
		s.mu.Lock()
		s.next = nil
		s.mu.Unlock()
		p.err = p.walk(ctx, u.Bus.Calls)
	})
	return p.found[id], p.err
}

func (p *pass) walk(ctx context.Context, calls *bus.Stream) error {
	for m, err := range calls.Walk(ctx, ">", 0) {
		if err != nil || m.Time.After(p.until) {
			return err
		}
		var call wire.Call
		if wire.Unmarshal(m.Data, &call) != nil {
			continue
		}
		if found, wanted := p.found[call.Session]; wanted {
			p.found[call.Session] = append(found, StoredCall{call.ID, m.Subject, m.Sequence})
		}
	}
	return nil
}
