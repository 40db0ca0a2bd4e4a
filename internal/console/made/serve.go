package made

import (
	"context"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/skill"
)

const lookEvery = 500 * time.Millisecond

// Server runs the stored skills. Each version has a skill worker to itself, so that making,
// breaking or deleting one disturbs no call to another.
type Server struct {
	NATS    bus.Options
	Store   Store
	Catalog *catalog.Catalog
	Policy  Policy
}

// post is the worker of one version.
type post struct {
	manifest skill.Manifest
	// stop is nil while the version is not served.
	stop    context.CancelFunc
	refusal string
	// judged is the catalog by which it was last allowed or refused.
	judged *catalog.View
}

// Run serves until ctx ends, and then lets the workers drain.
func (s Server) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	posts, seen := map[string]*post{}, edition{}
	for tick := time.Tick(lookEvery); ; {
		// While NATS is away, what runs goes on running.
		if now, err := s.Store.edition(ctx); err == nil && now != seen {
			if stored, err := s.Store.List(ctx); err == nil {
				posts, seen = restaff(posts, stored), now
			}
		}
		for _, p := range posts {
			if view := s.Catalog.View(); view != p.judged {
				s.judge(ctx, p, view, &workers)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// restaff gives each stored version a post, and stops the others.
func restaff(old map[string]*post, stored []Skill) map[string]*post {
	posts := map[string]*post{}
	for _, each := range stored {
		key := catalog.Ref(each.Manifest.Name, each.Manifest.Version) + each.At.String()
		if posts[key] = old[key]; posts[key] == nil {
			posts[key] = &post{manifest: each.Manifest}
		}
		delete(old, key)
	}
	for _, p := range old {
		p.vacate()
	}
	return posts
}

func (p *post) vacate() {
	if p.stop != nil {
		p.stop()
		p.stop = nil
	}
}

// judge starts or stops a version's worker. The store is not trusted: the policy may have changed since the form's check.
func (s Server) judge(ctx context.Context, p *post, view *catalog.View, workers *sync.WaitGroup) {
	m, log := p.manifest, s.Store.bus.Log
	ref := catalog.Ref(m.Name, m.Version)
	p.judged = view
	if err := s.Policy.Check(&m, view); err != nil {
		if p.vacate(); err.Error() != p.refusal {
			p.refusal = err.Error()
			log.Warn("a skill made in the console is not served", "skill", ref, "reason", err)
		}
		// Left in the catalog, a higher version would be waited for whenever the other skill has no worker.
		if v := view.Version(m.Name, m.Version); v != nil && Owns(v.Manifest) && len(v.Workers) == 0 && Displaced(m.Name, view) {
			if s.Catalog.Remove(ctx, m.Name, m.Version) != nil {
				p.judged = nil
			}
		}
		return
	}
	if p.refusal = ""; p.stop != nil {
		return
	}
	ctx, p.stop = context.WithCancel(ctx)
	options := executor.Options{Sources: executor.Sources{Manifests: []skill.Manifest{m}, Getenv: s.Policy.lookupEnv}}
	workers.Go(func() {
		_ = bus.Persist(ctx, log, "cannot serve "+ref, func() error { return executor.Run(ctx, s.NATS, options) }) // until ctx ends
	})
}
