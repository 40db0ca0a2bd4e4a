package agent

import (
	"context"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

// promptSteps serves workflows' prompt steps. They come through the calls stream like any
// skill's, so that several can run at once and each survives a crash.
type promptSteps struct {
	*worker
	// running holds a context.CancelFunc by call id.
	running sync.Map
}

func (p *promptSteps) take(m *bus.Msg) {
	var call wire.Call
	if err := wire.Unmarshal(m.Data, &call); err != nil {
		p.drop(m, err)
		return
	}
	ctx, cancel := context.WithCancel(p.stopping)
	p.running.Store(call.ID, cancel)
	p.background.Go(func() {
		defer p.running.Delete(call.ID)
		defer cancel()
		switch outcome := p.monitor.Step(ctx, &call, p.thinker.Step); {
		case p.stopping.Err() != nil:
			p.pulling.Wait()
			m.Nak(0)
		case ctx.Err() == nil && p.Bus.Finish(p.working, &call, outcome) != nil:
			m.Nak(time.Second)
		default:
			m.Ack()
		}
	})
}

func (p *promptSteps) stop(s bus.Signal) {
	if cancel, ok := p.running.Load(s.Call); ok {
		cancel.(context.CancelFunc)()
	}
}
