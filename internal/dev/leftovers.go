package dev

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
)

// forgetWorkers drops the heartbeats of a run that was killed. A worker that lives beats again.
func forgetWorkers(ctx context.Context, b *bus.Bus) error {
	workers, err := b.WorkersBucket(ctx)
	if err != nil {
		return err
	}
	keys, err := workers.ListKeys(ctx)
	if err != nil {
		return err
	}
	for key := range keys.Keys() {
		err = errors.Join(err, workers.Delete(ctx, key))
	}
	return err
}

// forgetSkills removes the skills that the last run served and this one does not, which the model
// would call and wait for in vain. Those of other workers stay, as the workers may be reconnecting.
func (d *Deployment) forgetSkills(ctx context.Context, b *bus.Bus, o Options) error {
	c, err := catalog.Open(ctx, b)
	if err != nil {
		return err
	}
	defer c.Close()
	list := filepath.Join(o.Data, "served-skills")
	served, _ := os.ReadFile(list) // there is none before the first run
	for name := range strings.FieldsSeq(string(served)) {
		if s := c.View().Skill(name); s != nil {
			for _, v := range s.Versions {
				if len(v.Workers) == 0 {
					err = errors.Join(err, c.Remove(ctx, name, v.Version))
				}
			}
		}
	}
	var names []string
	note := func() error {
		for _, path := range o.Skills {
			skills, _ := manifest.Load(path) // the worker reports those that are broken
			for _, s := range skills {
				names = append(names, s.Name)
			}
		}
		return os.WriteFile(list, []byte(strings.Join(names, "\n")), 0o600)
	}
	d.parts.OnClose(func() { _ = note() }) // for skills that were added meanwhile
	return errors.Join(err, note())
}
