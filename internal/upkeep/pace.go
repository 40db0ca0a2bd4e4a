package upkeep

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// pacedFor is how long after its last call to a skill a batch still gives way to that skill's queue.
const pacedFor = 10 * time.Second

// pace keeps batch turns from queueing up at a skill, where chat's calls would wait behind theirs.
type pace struct {
	// called holds, by consumer, when a batch turn last called that version.
	called sync.Map
	slots  int
}

// NoteCall is told of each call that this worker sends.
func (u *Upkeep) NoteCall(c *wire.Call) {
	if !c.Batch {
		return
	}
	// No turn waits for a task, so a queue of them delays none.
	if v := u.Catalog.View().Version(c.Skill, c.Version); v != nil && !v.Async {
		u.pace.called.Store(bus.CallConsumer(c.Skill, c.Version), time.Now())
	}
}

// BatchSlots says how many batch turns the worker should have in hand, from 1 to most, given that
// it has busy now. It sheds as many as there are calls waiting for the batch's skills, and grows
// back while none wait. One goroutine calls it, a few times a second.
func (u *Upkeep) BatchSlots(ctx context.Context, busy, most int) int {
	ctx, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	p, waiting := &u.pace, 0
	for name, at := range p.called.Range {
		if time.Since(at.(time.Time)) > pacedFor {
			p.called.CompareAndDelete(name, at)
		} else if c, err := u.Bus.Calls.Consumer(ctx, name.(string)); err == nil && c.NumAckPending > 0 { // else it has no worker
			waiting += int(c.NumPending)
		}
	}
	if p.slots = cmp.Or(p.slots, most); waiting > 0 {
		p.slots = max(min(p.slots, busy-waiting), 1)
	} else {
		p.slots = min(p.slots+1+p.slots/8, most)
	}
	return p.slots
}
