package main

import (
	"context"
	"fmt"
)

const manyCallers = 256

// The names of the systems that the targets speak of.
const (
	bareName     = "bare loop"
	skillbusName = "skillbus"
	dbosName     = "DBOS"
	queueName    = "DBOS, queued"
	restateName  = "Restate"
	temporalName = "Temporal"
)

// setting is what the systems are compared under.
type setting struct {
	sync    bool
	callers int
}

func (s setting) title() string {
	return fmt.Sprintf("Standard turn, %s, %s", count(s.callers, "caller"), syncName(s.sync))
}

// system deploys one runtime, and returns its standard turn.
type system func(context.Context, *rig, setting) (work, error)

// peers runs the standard turn on every system, each time on a fresh server.
func (b *bench) peers(ctx context.Context) {
	for _, s := range []setting{{false, manyCallers}, {false, 1}, {true, manyCallers}, {true, 1}} {
		run := func(name string, start system) { b.standardTrial(ctx, s.title(), name, start, s, 1) }
		if !s.sync {
			run(bareName, startBare)
		}
		run(skillbusName, skillbusOn(layout{}))
		run("skillbus, three-node NATS", skillbusOn(layout{nodes: 3}))
		run(dbosName, startDBOS)
		run(queueName, startDBOSQueue)
		run(restateName, startRestate)
		run(temporalName, startTemporal)
	}
}

func (b *bench) standardTrial(ctx context.Context, table, name string, start system, s setting, sessionTurns int) {
	b.trial(ctx, table, name, func(ctx context.Context, r *rig) error {
		w, err := start(ctx, r, s)
		if err == nil {
			err = w.await(ctx)
		}
		if err == nil {
			r.measure(ctx, name, load{work: w, callers: s.callers, sessionTurns: sessionTurns})
		}
		return err
	})
}

func skillbusOn(l layout) system {
	return func(ctx context.Context, r *rig, under setting) (work, error) {
		l.sync = under.sync
		s, err := r.deploy(ctx, l)
		return s.standard, err
	}
}
