package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skillbus/skillbus/skill"
)

// idleLimit is how long a warm process is kept with no call.
const idleLimit = 10 * time.Minute

// pool runs calls on warm processes, one call at a time on each.
type pool struct {
	*program
	slots chan struct{}

	idleMu sync.Mutex
	idle   []*process // the last used is taken first, so that the rest can expire
}

func newPool(s *setup, argv []string) (Runner, error) {
	p, err := newProgram(s, argv)
	return &pool{program: p, slots: make(chan struct{}, max(s.manifest.Concurrency, 1))}, err
}

func (p *pool) Run(ctx context.Context, call *skill.Call) skill.Result {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		proc, warm, err := p.take(ctx)
		if err != nil {
			return p.cannotStart(ctx, call, err)
		}
		if warm && proc.stale() {
			proc.stop()
			continue
		}
		result, end := proc.serve(ctx, call)
		if end == answered {
			p.put(proc)
			return result
		}
		proc.stop()
		switch {
		case end == broken:
			return result
		case end == untouched && !warm && p.mustNotRepeat(): // a failed import is no unknown outcome
			return p.cannotStart(ctx, call, proc.exit())
		case end == crashed || !warm:
			return p.fail(ctx, call, skill.ExecutionFailed, "the skill's program ended without a result", proc.exit())
		}
	}
	return interrupted(ctx)
}

func (p *pool) take(ctx context.Context) (proc *process, warm bool, err error) {
	p.idleMu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		proc = p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
	}
	p.idleMu.Unlock()
	if proc != nil {
		proc.expiry.Stop()
		return proc, true, nil
	}
	proc, err = startProcess(ctx, p.program)
	return proc, false, err
}

func (p *pool) put(proc *process) {
	p.idleMu.Lock()
	defer p.idleMu.Unlock()
	p.idle = append(p.idle, proc)
	proc.expiry = time.AfterFunc(idleLimit, func() { p.expire(proc) })
}

func (p *pool) expire(proc *process) {
	p.idleMu.Lock()
	i := slices.Index(p.idle, proc)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	p.idleMu.Unlock()
	if i >= 0 {
		proc.stop()
	}
}
