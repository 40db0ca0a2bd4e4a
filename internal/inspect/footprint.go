package inspect

import (
	"context"
	"fmt"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// Footprint is how far a session reached in each stream at one moment. Taken before an erase,
// it tells when the erase is done, even if the session is used again meanwhile.
type Footprint struct {
	in      Inspector
	session wire.Session
	journal uint64
	lanes   []uint64
}

// Footprint returns [ErrNoSession] if there is nothing to erase.
func (in Inspector) Footprint(ctx context.Context, s wire.Session) (*Footprint, error) {
	story, err := in.Story(ctx, s, 1)
	if err != nil {
		return nil, err
	}
	p := &Footprint{in: in, session: s, journal: story.Seq}
	for _, l := range in.lanes() {
		last, err := l.stream.Last(ctx, l.topic.Of(s))
		if bus.Missing(err) {
			last = &bus.Stored{}
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", l.stream.Name(), err)
		}
		p.lanes = append(p.lanes, last.Sequence)
	}
	return p, nil
}

// Gone reports whether the session has been erased since. Of all stores, the lanes are purged last.
func (p *Footprint) Gone(ctx context.Context) (bool, error) {
	for i, l := range p.in.lanes() {
		first, err := l.stream.Next(ctx, l.topic.Of(p.session), 0)
		if !bus.Missing(err) && (err != nil || first.Sequence <= p.lanes[i]) {
			return false, err
		}
	}
	m, err := p.in.Bus.Journal.Next(ctx, bus.Journal.Of(p.session), 0)
	first, err := p.in.decode(ctx, p.session, m, err)
	if bus.Missing(err) {
		return m == nil, nil // with m, it is the record's object that has gone
	}
	return err == nil && first.Seq > p.journal && (isTombstone(first) || first.Reborn), err
}
