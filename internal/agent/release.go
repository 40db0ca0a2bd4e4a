package agent

import (
	"context"
	"sync"

	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/shadow"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
)

// release is the worker's part in shipping skills: statistics, shadows and the canary controller.
type release struct {
	stats   *stats.Recorder
	shadows *shadow.Worker
	stop    context.CancelFunc
	running sync.WaitGroup
}

// startRelease needs the catalog and the thinker. Its work outlasts ctx, to count the last records too.
func (w *worker) startRelease(ctx context.Context) (*release, error) {
	if err := w.Bus.Ensure(ctx, stats.Stream(w.Bus), shadow.Stream(w.Bus)); err != nil {
		return nil, err
	}
	r := &release{stats: stats.NewRecorder(w.Bus, w.catalog)}
	r.shadows = shadow.NewWorker(w.Bus, w.catalog, w.thinker, r.stats)
	var life context.Context
	life, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.running.Go(func() { r.stats.Run(life) })
	r.running.Go(func() { rollout.Operator{Bus: w.Bus, Catalog: w.catalog}.Control(life) })
	return r, nil
}

func (r *release) close() {
	r.shadows.Close()
	r.stop()
	r.running.Wait()
}

// reported hears of each report before its session does.
func (r *release) reported(report *session.Report) { r.stats.Reported((*wire.Report)(report)) }

// appended hears of each step that this worker has stored. It does not block, and may keep
// before and the record, which must never change. It returns the calls that end in the step.
func (r *release) appended(id wire.Session, before *session.State, step session.Step) []stats.Ending {
	endings := r.stats.Appended(id, before, step.Record)
	r.shadows.Appended(id, before, step.Record, step.State.Seq, endings)
	return endings
}
