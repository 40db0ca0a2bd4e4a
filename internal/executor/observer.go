package executor

import (
	"time"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Observer hears what a worker does, shadow calls aside. It is called concurrently and must not
// block. A call's arguments are not masked.
type Observer interface {
	// Started and Finished come in pairs, one for each delivery of a call.
	Started(*wire.Call, *skill.Manifest)
	Finished(*wire.Call, *skill.Manifest, Ending)
	// BreakerChanged gives the new state: closed, open or half-open.
	BreakerChanged(m *skill.Manifest, state string)
}

// Ending is how one delivery of a call ended.
type Ending struct {
	// Outcome has the code and the attempts. It is nil if the call went back to the queue.
	Outcome *wire.Outcome
	// Repeated is set if the outcome had been settled before, and was only reported again.
	Repeated bool
	Took     time.Duration
}

type observers []Observer

func (all observers) Started(c *wire.Call, m *skill.Manifest) {
	for _, o := range all {
		o.Started(c, m)
	}
}

func (all observers) Finished(c *wire.Call, m *skill.Manifest, e Ending) {
	for _, o := range all {
		o.Finished(c, m, e)
	}
}

func (all observers) BreakerChanged(m *skill.Manifest, state string) {
	for _, o := range all {
		o.BreakerChanged(m, state)
	}
}
