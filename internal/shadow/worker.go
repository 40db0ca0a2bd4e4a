package shadow

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/time/rate"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/think"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// slots is how much work one agent worker has under way for one shadow. One that hangs so holds up no other.
const slots = 64

// perSecond and burst bound the work that one agent worker starts for one shadow, and so the
// processor time and syncs that it takes from live turns. A report gains nothing from more.
const perSecond, burst = 200, 1000

// Worker does one agent worker's shadowing.
type Worker struct {
	records records
	catalog *catalog.Catalog
	thinker *think.Thinker
	stats   *stats.Recorder

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	busy map[*skill.Manifest]int
	// pace holds a *rate.Limiter for each shadow, by its [catalog.Ref].
	pace sync.Map
}

// NewWorker returns one that works until it is closed.
func NewWorker(b *bus.Bus, c *catalog.Catalog, t *think.Thinker, r *stats.Recorder) *Worker {
	w := &Worker{records: records{b, Stream(b)}, catalog: c, thinker: t, stats: r, busy: map[*skill.Manifest]int{}}
	w.life, w.stop = context.WithCancel(context.Background())
	return w
}

// Close drops the work under way. Appended must not be called after it.
func (w *Worker) Close() {
	w.stop()
	w.running.Wait()
}

// Appended starts the shadow work that follows from a record, which is stored at seq. It does not block.
func (w *Worker) Appended(id wire.Session, before *session.State, r *session.Record, seq uint64, endings []stats.Ending) {
	view := w.catalog.View()
	if len(view.Shadows) == 0 || before.Erasing {
		return
	}
	from, asked := origin{id, seq}, answered(before, r)
	for _, v := range view.Shadows {
		if asked && changesChoice(view, v) && sampled(v, id, before.Turn.ID) {
			w.start(v, func() error { return w.askAside(from, view, v, before, r) })
		}
		for _, e := range endings {
			if e.Call.Skill == v.Name && copyable(before, e, v) && sampled(v, id, e.Call.ID) {
				w.start(v, func() error { return w.records.copy(w.life, from, view, v, before, e) })
			}
		}
	}
}

// answered reports whether the record holds a real answer of the model's.
func answered(before *session.State, r *session.Record) bool {
	if before.Turn == nil || r.Type == event.Reply && r.Status != event.OK {
		return false
	}
	for i := range r.Facts {
		if r.Facts[i].Answered != nil {
			return true
		}
	}
	return false
}

func sampled(v *catalog.Version, id wire.Session, key string) bool {
	return v.Sample >= 1 || v.Sample > 0 && catalog.Lot("shadow", v.Name, id.String(), key) < v.Sample
}

// errSkipped means that a shadow's work was dropped for want of room.
var errSkipped = errors.New("the shadow has no room")

func (w *Worker) start(v *catalog.Version, work func() error) {
	if !w.due(v) || !w.occupy(v, 1) {
		w.stats.Add(v.Name, v.Version, stats.Counts{Skipped: 1})
		return
	}
	w.running.Go(func() {
		defer w.occupy(v, -1)
		log := w.records.bus.Log
		defer func() { // no bug here may cost a live turn its worker
			if p := recover(); p != nil {
				log.Error("a bug in skillbus ended a shadow's work", "skill", catalog.Ref(v.Name, v.Version), "panic", p)
			}
		}()
		if err := work(); err != nil && w.life.Err() == nil {
			log.Debug("dropped a shadow's work", "skill", catalog.Ref(v.Name, v.Version), "error", err)
			w.stats.Add(v.Name, v.Version, stats.Counts{Skipped: 1})
		}
	})
}

func (w *Worker) due(v *catalog.Version) bool {
	ref := catalog.Ref(v.Name, v.Version)
	limiter, ok := w.pace.Load(ref)
	if !ok {
		limiter, _ = w.pace.LoadOrStore(ref, rate.NewLimiter(perSecond, burst))
	}
	return limiter.(*rate.Limiter).Allow()
}

// occupy takes a slot or gives one back.
func (w *Worker) occupy(v *catalog.Version, n int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.busy[v.Manifest]+n > slots {
		return false
	}
	if w.busy[v.Manifest] += n; w.busy[v.Manifest] == 0 {
		delete(w.busy, v.Manifest)
	}
	return true
}
