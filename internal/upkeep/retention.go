package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	// One round does no more than this for an app, so that a million old sessions do not crowd out chat.
	recordsPerRound, erasuresPerRound = 2000, 100
	// erasurePatience is how long the next round waits for the erasures of the last.
	erasurePatience = 10 * time.Second
)

// retention erases the sessions that have been idle for longer than their app keeps them.
//
// It passes each of an app's records once, when that record becomes too old. If the record is its
// session's last, the session is due. If not, or if the session is still busy, a later record will
// bring it up again. So the only state is how far each app has got.
type retention struct {
	bus      *bus.Bus
	apps     map[string]config.App
	progress map[string]*progress
}

// progress is stored in the catalog's bucket, for the next leader.
type progress struct {
	// Passed is a sequence of the journal that was made at Born.
	Passed uint64       `json:"passed"`
	Born   wire.Instant `json:"born"`

	// No record is old enough before wake.
	wake time.Time
	// latest is the last erasure that was asked for.
	latest bus.Stored
}

func progressKey(app string) string { return "retention." + app }

func (r *retention) tend(ctx context.Context) (err error) {
	for name, app := range r.apps {
		if p := r.progress[name]; app.RetentionDays > 0 && (p == nil || time.Now().After(p.wake)) {
			err = errors.Join(err, r.tendApp(ctx, name, time.Duration(app.RetentionDays*float64(24*time.Hour))))
		}
	}
	return err
}

func (r *retention) tendApp(ctx context.Context, app string, keep time.Duration) error {
	bucket, err := r.bus.CatalogBucket(ctx)
	if err != nil {
		return err
	}
	p, err := r.load(ctx, bucket, app)
	if err != nil || r.stillErasing(ctx, p) {
		return err
	}
	before := p.Passed
	if err = r.advance(ctx, app, keep, p); p.Passed != before {
		_, saveErr := bucket.Put(ctx, progressKey(app), wire.JSON(p))
		err = errors.Join(err, saveErr)
	}
	return err
}

func (r *retention) load(ctx context.Context, bucket jetstream.KeyValue, app string) (*progress, error) {
	journal, err := r.bus.Journal.Info(ctx, "")
	if err != nil {
		return nil, err
	}
	p := r.progress[app]
	if p == nil {
		p = &progress{}
		if entry, err := bucket.Get(ctx, progressKey(app)); err == nil {
			_ = wire.Unmarshal(entry.Value(), p) // starting over only costs time
		} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
			return nil, err
		}
		r.progress[app] = p
	}
	if born := wire.At(journal.Created); p.Born != born {
		*p = progress{Born: born}
	}
	return p, nil
}

func (r *retention) stillErasing(ctx context.Context, p *progress) bool {
	if time.Since(p.latest.Time) > erasurePatience {
		return false
	}
	m, err := r.bus.Inbox.Next(ctx, p.latest.Subject, p.latest.Sequence-1)
	return err == nil && m.Sequence == p.latest.Sequence
}

// advance passes the records that have become too old.
func (r *retention) advance(ctx context.Context, app string, keep time.Duration, p *progress) error {
	began, records, erasures := time.Now(), 0, 0
	lastOf := map[string]uint64{}
	for m, err := range r.bus.Journal.Walk(ctx, bus.Journal.Of(wire.Session{App: app, ID: "*"}), p.Passed) {
		if err != nil {
			return err
		}
		if time.Since(m.Time) < keep {
			p.wake = m.Time.Add(keep)
			return nil
		}
		if lastOf[m.Subject] == 0 {
			last, err := r.bus.Journal.Last(ctx, m.Subject)
			if err == nil {
				lastOf[m.Subject] = last.Sequence
			} else if !errors.Is(err, bus.ErrNotFound) {
				return err
			}
		}
		if lastOf[m.Subject] == m.Sequence {
			if err := r.erase(ctx, m, p); err != nil {
				return err
			}
			erasures++
		}
		p.Passed = m.Sequence
		if records++; records == recordsPerRound || erasures == erasuresPerRound || time.Since(began) > roundLimit/2 {
			return nil
		}
	}
	p.wake = began.Add(keep)
	return nil
}

// erase spares the session if it has been used since this record. It goes by the record's own time,
// as the session does, so clocks that differ do not matter.
func (r *retention) erase(ctx context.Context, last *bus.Stored, p *progress) error {
	_, id, _ := bus.Split(last.Subject)
	at := wire.Instant(gjson.GetBytes(last.Data, "at").Int())
	if at == 0 { // skillbus did not write it, and with no time the erasure would spare nothing
		return nil
	}
	subject := bus.Control.Of(id)
	seq, err := r.bus.Inbox.Publish(ctx, subject, nil, wire.JSON(event.Control{Action: event.Erase, IdleSince: at.Time()}))
	if err == nil {
		p.latest = bus.Stored{Subject: subject, Sequence: seq, Time: time.Now()}
	}
	return err
}
