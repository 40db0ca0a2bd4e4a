package bus

import (
	"context"
	"iter"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/wire"
)

// RecordsBack yields a session's journal records from the last to the first, one round trip each.
// An error ends it.
func (b *Bus) RecordsBack(ctx context.Context, s wire.Session) iter.Seq2[*Stored, error] {
	return func(yield func(*Stored, error) bool) {
		m, err := b.Journal.Last(ctx, Journal.Of(s))
		for !Missing(err) && yield(m, err) && err == nil {
			prev := gjson.GetBytes(m.Data, "prev").Uint()
			if prev == 0 {
				return
			}
			if m, err = b.Journal.Next(ctx, m.Subject, prev-1); err == nil && m.Sequence != prev {
				return // erased
			}
		}
	}
}
