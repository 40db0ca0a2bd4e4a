// Package catalog knows which skills exist, which workers are alive, and which version of a
// skill serves a session. Skill workers and operators write it; everyone watches it.
package catalog

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// The key prefixes of the catalog bucket.
const (
	skillKey   = "skill."   // <name>.<version>
	rolloutKey = "rollout." // <name>
	passKey    = "pass."    // <name>.<version>.<dependency>.<version>
)

// Catalog follows the catalog as it changes.
type Catalog struct {
	bus             *bus.Bus
	skills, workers jetstream.KeyValue
	stop            context.CancelFunc
	running         sync.WaitGroup

	view atomic.Pointer[View] // nil after a change, until someone asks

	mu        sync.Mutex
	manifests table[skill.Manifest]
	rollouts  table[Rollout]
	passes    table[Pass]
	presences table[Presence]
	changed   chan struct{}
}

// Open reads the whole catalog, and follows it until Close.
func Open(ctx context.Context, b *bus.Bus) (*Catalog, error) {
	c := &Catalog{bus: b, changed: make(chan struct{}),
		manifests: table[skill.Manifest]{}, rollouts: table[Rollout]{}, passes: table[Pass]{}, presences: table[Presence]{}}
	err := bus.Persist(ctx, b.Log, "cannot open the catalog", func() (err error) {
		if c.skills, err = b.CatalogBucket(ctx); err == nil {
			c.workers, err = b.WorkersBucket(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stop = stop
	for _, w := range []*watch{
		{open: b.CatalogBucket, keys: skillKey + ">", table: c.manifests},
		{open: b.CatalogBucket, keys: rolloutKey + ">", table: c.rollouts},
		{open: b.CatalogBucket, keys: passKey + ">", table: c.passes},
		{open: b.WorkersBucket, keys: ">", table: c.presences},
	} {
		loaded := make(chan struct{})
		w.loaded = sync.OnceFunc(func() { close(loaded) })
		c.running.Go(func() { c.follow(life, w) })
		select {
		case <-loaded:
		case <-ctx.Done():
			c.Close()
			return nil, ctx.Err()
		}
	}
	return c, nil
}

// Close stops following.
func (c *Catalog) Close() {
	c.stop()
	c.running.Wait()
}

// View returns the catalog as it stands. The same pointer comes back until something changes.
func (c *Catalog) View() *View {
	if v := c.view.Load(); v != nil {
		return v
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.Load() == nil {
		c.view.Store(newView(c.manifests.values(), c.rollouts.values(), c.passes.values(), c.presences.values(), c.changed))
	}
	return c.view.Load()
}

// Await returns the first view, starting with the present one, for which holds is true.
func (c *Catalog) Await(ctx context.Context, holds func(*View) bool) (*View, error) {
	for {
		v := c.View()
		if holds(v) {
			return v, nil
		}
		select {
		case <-v.Outdated():
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

// Register stores a manifest, unless the catalog has it already.
func (c *Catalog) Register(ctx context.Context, m skill.Manifest) error {
	// Only the skill's own worker needs to know how it is run, and a URL or a header may hold a secret.
	m.Run = skill.Run{Steps: m.Run.Steps, Reply: m.Run.Reply}
	m.Tests = nil
	data, err := wire.Marshal(m)
	if err != nil {
		return err
	}
	key := manifestKey(m.Name, m.Version)
	c.mu.Lock()
	known := bytes.Equal(c.manifests[key].raw, data)
	c.mu.Unlock()
	if !known {
		_, err = c.skills.Put(ctx, key, data)
	}
	return err
}

// Remove takes a version's manifest out of the catalog.
func (c *Catalog) Remove(ctx context.Context, name, version string) error {
	return c.skills.Purge(ctx, manifestKey(name, version))
}

func manifestKey(name, version string) string {
	return skillKey + name + "." + bus.VersionToken(version)
}

type watch struct {
	open   func(context.Context) (jetstream.KeyValue, error)
	keys   string
	loaded func()
	table  interface {
		put(key string, raw []byte) (changed bool)
		keep(keys map[string]bool) (changed bool)
	}
}

func (c *Catalog) follow(ctx context.Context, w *watch) {
	for ctx.Err() == nil {
		_ = bus.Persist(ctx, c.bus.Log, "cannot watch the catalog", func() error { return c.watch(ctx, w) })
	}
}

// watch mirrors a bucket's keys until a reconnect, from which a new watch recovers sooner than the old one would.
func (c *Catalog) watch(ctx context.Context, w *watch) error {
	reconnected := c.bus.Reconnected()
	kv, err := w.open(ctx)
	if err != nil {
		return err
	}
	watcher, err := kv.Watch(ctx, w.keys)
	if err != nil {
		return err
	}
	defer func() {
		_ = watcher.Stop()
		for range watcher.Updates() { // the watcher's goroutine ends only once it is drained
		}
	}()
	present := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-reconnected:
			return nil
		case entry, open := <-watcher.Updates():
			switch {
			case !open:
				return errors.New("the watch ended")
			case entry == nil: // the current values end here
				c.change(func() bool { return w.table.keep(present) })
				present = nil
				w.loaded()
			default:
				if present != nil {
					present[entry.Key()] = true
				}
				c.change(func() bool { return w.table.put(entry.Key(), entry.Value()) })
			}
		}
	}
}

func (c *Catalog) change(apply func() (changed bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if apply() && c.view.Swap(nil) != nil {
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// table holds a bucket's values beside their bytes, so that a heartbeat that says nothing new changes nothing.
type table[T any] map[string]row[T]

type row[T any] struct {
	raw   []byte
	value *T
}

// put drops the key when raw is empty, as it is for a deletion, or cannot be read.
func (t table[T]) put(key string, raw []byte) bool {
	if bytes.Equal(t[key].raw, raw) {
		return false
	}
	value := new(T)
	if wire.Unmarshal(raw, value) == nil {
		t[key] = row[T]{raw, value}
	} else {
		delete(t, key)
	}
	return true
}

func (t table[T]) keep(keys map[string]bool) bool {
	before := len(t)
	maps.DeleteFunc(t, func(key string, _ row[T]) bool { return !keys[key] })
	return len(t) != before
}

func (t table[T]) values() []*T {
	values := make([]*T, 0, len(t))
	for _, key := range slices.Sorted(maps.Keys(t)) {
		values = append(values, t[key].value)
	}
	return values
}
