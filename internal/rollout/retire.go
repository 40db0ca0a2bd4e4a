package rollout

import (
	"context"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
)

// Retirement says how far the retiring of a version has come.
type Retirement struct {
	// Calls counts those still queued or running.
	Calls uint64 `json:"calls"`
	// Workers counts those that still serve the version. They would register it again, so they must stop first.
	Workers int `json:"workers"`
	// Removed is set once the version's consumer and manifest are gone.
	Removed bool `json:"removed"`
}

// Retire stops new calls to a version, and removes it if it has neither calls nor workers left.
// It does not wait: call it again until Removed is set. The version stays retired should a worker bring it back.
func (op Operator) Retire(ctx context.Context, o Order) (r Retirement, err error) {
	s, err := op.Catalog.View().Find(o.Skill)
	if err != nil {
		return r, err
	}
	v, err := s.Find(o.Version)
	if err != nil {
		return r, err
	}
	if s.Rollout.Versions[v.Version].Stage != catalog.StageRetired {
		if _, err := op.amend(ctx, o, nil, (*edit).retire); err != nil {
			return r, err
		}
	}
	r.Workers = len(v.Workers)
	consumer := bus.CallConsumer(v.Name, v.Version)
	queue, err := op.Bus.Calls.Consumer(ctx, consumer)
	if err == nil {
		r.Calls = queue.NumPending + uint64(queue.NumAckPending)
	} else if !bus.Missing(err) {
		return r, err
	}
	if r.Calls > 0 || r.Workers > 0 {
		return r, nil
	}
	// Calls that have ended are trimmed by their consumer's floor. Without it they would seem to wait.
	if err == nil {
		err = op.Bus.Calls.Purge(ctx, bus.CallSubject(v.Name, v.Version), queue.AckFloor.Stream)
	}
	if err == nil {
		err = op.Bus.JS.DeleteConsumer(ctx, op.Bus.Calls.Name(), consumer)
	}
	if err == nil || bus.Missing(err) {
		err = op.Catalog.Remove(ctx, v.Name, v.Version)
	}
	r.Removed = err == nil
	return r, err
}
