package executor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/skill"
)

const (
	tendEvery = 500 * time.Millisecond
	// registrars is how many skills are registered at once.
	registrars = 16
)

// registry is what a worker should serve, and what it does.
type registry struct {
	wanted []*Skill
	// waiting holds those of wanted that are not served yet, with the reason last logged.
	waiting  map[*Skill]string
	versions map[string]*version
	loads    int
	// registered is when manifests were last written. The view needs a moment to show them.
	registered time.Time
	announced  catalog.Presence
}

// want replaces the skills to serve. It takes over closing them.
func (w *worker) want(skills []*Skill) {
	had := map[*Skill]bool{}
	for _, s := range w.wanted {
		had[s] = true
	}
	for _, s := range skills {
		if !had[s] {
			w.waiting[s] = ""
		}
		delete(had, s)
	}
	for s := range had {
		if _, unserved := w.waiting[s]; unserved {
			delete(w.waiting, s)
			w.close(s)
		}
	}
	w.wanted = skills
}

// poke has tend look again. It does not block.
func (w *worker) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// tend keeps what is served, pulled and announced in line with the files, the catalog and the
// breakers, until the worker stops.
func (w *worker) tend(l *library, edits <-chan struct{}, ready func()) error {
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	reconnected := w.bus.Reconnected()
	for started := false; ; {
		view := w.catalog.View()
		if err := w.admitSkills(view); err != nil {
			return err
		}
		w.withdrawUnwanted()
		w.restoreManifests(view)
		w.announce()
		w.liveness.steady()
		if !started && w.shown(view) {
			started = true
			w.log.Info("serving skills", "count", len(w.versions), "worker", w.bus.ID)
			if ready != nil {
				ready()
			}
		}
		// A view costs time in proportion to the catalog, so a burst of changes is taken as one.
		time.Sleep(time.Duration(len(view.Skills)) * 20 * time.Microsecond)
		select {
		case <-w.stop:
			return nil
		case <-edits:
			w.want(l.reload(w.serving, w.catalog.View()))
		case <-reconnected: // perhaps to a server that has lost its data
			reconnected = w.bus.Reconnected()
			_ = w.ensureStreams(w.serving) // fails only when the worker stops
		case <-view.Outdated():
		case <-w.wake:
		case <-tick.C:
		}
	}
}

// admitSkills serves and registers the waiting skills that have all that they need.
func (w *worker) admitSkills(view *catalog.View) error {
	if len(w.waiting) == 0 {
		return nil
	}
	admitted := w.admissible(view)
	for _, s := range admitted {
		delete(w.waiting, s)
		if err := w.serve(s); err != nil {
			return err
		}
	}
	return w.register(admitted) // last, so that no call made under an edited manifest runs the old skill
}

// admissible starts from all that wait, since they may name each other, and strikes out each one
// that does not fit the rest and the catalog.
func (w *worker) admissible(view *catalog.View) []*Skill {
	skills := slices.DeleteFunc(slices.Clone(w.wanted), func(s *Skill) bool {
		_, waits := w.waiting[s]
		return !waits && w.versions[s.ref] == nil
	})
	for before := -1; before != len(skills); {
		before = len(skills)
		known := lookup(skills, view)
		skills = slices.DeleteFunc(skills, func(s *Skill) bool {
			said, waits := w.waiting[s]
			if !waits {
				return false
			}
			err := manifest.CheckSet([]skill.Manifest{s.Manifest}, known)
			if err != nil && err.Error() != said {
				w.waiting[s] = err.Error()
				w.log.Warn("a skill is not served until this changes", "skill", s.ref, "reason", err)
			}
			return err != nil
		})
	}
	return slices.DeleteFunc(skills, func(s *Skill) bool {
		_, waits := w.waiting[s]
		return !waits
	})
}

// checkSet refuses skills that cannot work together, whatever else may be registered later.
func checkSet(skills []*Skill, view *catalog.View) error {
	var faults []error
	known := lookup(skills, view)
	for _, s := range skills {
		err := manifest.CheckSet([]skill.Manifest{s.Manifest}, known)
		if _, missing := errors.AsType[*manifest.MissingError](err); !missing {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

// lookup finds a skill among these, or else in the catalog, if there is one.
func lookup(skills []*Skill, view *catalog.View) func(string) (*skill.Manifest, bool) {
	own := make(map[string]*Skill, len(skills))
	for _, s := range skills {
		own[s.Name] = s
	}
	return func(name string) (*skill.Manifest, bool) {
		if s := own[name]; s != nil {
			return &s.Manifest, true
		}
		if view == nil || view.Skill(name) == nil {
			return nil, false
		}
		s := view.Skill(name)
		if s.Stable != nil {
			return s.Stable.Manifest, true
		}
		return s.Versions[0].Manifest, true
	}
}

// register makes each skill's consumer and then publishes its manifest. It waits out a NATS that is away.
func (w *worker) register(skills []*Skill) error {
	var group errgroup.Group
	group.SetLimit(registrars)
	for _, s := range skills {
		group.Go(func() error {
			if err := w.bus.CallQueue(s.Name, s.Version, 0).Ensure(w.serving); err != nil {
				return err
			}
			return bus.Persist(w.serving, w.log, "cannot register "+s.ref, func() error { return w.catalog.Register(w.serving, s.Manifest) })
		})
	}
	err := group.Wait()
	if len(skills) > 0 {
		w.registered = time.Now()
	}
	return err
}

func (w *worker) restoreManifests(view *catalog.View) {
	if time.Since(w.registered) < time.Second {
		return
	}
	var lost []*Skill
	for _, v := range w.versions {
		if s := v.service.Skill; view.Version(s.Name, s.Version) == nil {
			lost = append(lost, s)
		}
	}
	_ = w.register(lost) // fails only when the worker stops
}

// withdrawUnwanted withdraws the versions that have left the files, each once what replaces it is served.
func (w *worker) withdrawUnwanted() {
	if len(w.versions) == len(w.wanted)-len(w.waiting) {
		return
	}
	keep, names := map[string]bool{}, map[string]bool{}
	for _, s := range w.wanted {
		keep[s.ref], names[s.Name] = true, true
	}
	for s := range w.waiting {
		keep[s.Name] = true
	}
	for ref, v := range w.versions {
		if s := v.service; !keep[ref] && !keep[s.Name] {
			w.log.Info("withdrew a skill", "skill", ref)
			w.withdraw(v)
			if !names[s.Name] {
				w.unregister(v, s.Skill)
			}
		}
	}
}

// unregister takes a deleted skill out of the catalog, so that it is no longer offered, unless
// another worker serves it or calls wait for it.
func (w *worker) unregister(v *version, s *Skill) {
	known := w.catalog.View().Version(s.Name, s.Version)
	if known == nil || slices.ContainsFunc(known.Workers, func(id string) bool { return id != w.bus.ID }) {
		return
	}
	ctx, cancel := context.WithTimeout(w.serving, time.Second)
	defer cancel()
	info, err := v.queue.Info(ctx)
	if err == nil && info.NumPending == 0 && info.NumAckPending == 0 {
		err = w.catalog.Remove(ctx, s.Name, s.Version)
	}
	if err != nil {
		w.log.Warn("a deleted skill stays in the catalog", "skill", s.ref, "error", err)
	}
}

// announce brings the pull loops and the presence up to date.
func (w *worker) announce() {
	p := catalog.Presence{Serves: slices.Sorted(maps.Keys(w.versions))}
	for _, ref := range p.Serves {
		v := w.versions[ref]
		w.pull(v, !w.resting(v.service))
		if v.service.breaker.refusing() {
			p.Broken = append(p.Broken, ref)
		}
	}
	// One that waits for another skill is broken but not served, which is all that shows it to the doctor.
	for s := range w.waiting {
		if w.versions[s.ref] == nil {
			p.Broken = append(p.Broken, s.ref)
		}
	}
	slices.Sort(p.Broken)
	if !slices.Equal(p.Serves, w.announced.Serves) || !slices.Equal(p.Broken, w.announced.Broken) {
		w.announced = p
		w.heartbeat.Set(p)
	}
}

// shown reports whether the view has this worker serving all that it does.
func (w *worker) shown(view *catalog.View) bool {
	for _, v := range w.versions {
		known := view.Version(v.service.Name, v.service.Version)
		if known == nil || !slices.Contains(known.Workers, w.bus.ID) {
			return false
		}
	}
	return view.Alive(w.bus.ID)
}
