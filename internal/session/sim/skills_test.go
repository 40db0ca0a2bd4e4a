package sim

import (
	"time"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/session/sessiontest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// skills is the skill workers' side: their claims, and the versions that have lost them.
type skills struct {
	sent        map[string]wire.Instant
	claims      map[string]*claim
	interrupted map[string]bool
	deserted    map[sessiontest.Version]bool
}

type claim struct {
	owner   *process
	outcome *wire.Outcome
}

func newSkills() skills {
	return skills{map[string]wire.Instant{}, map[string]*claim{}, map[string]bool{}, map[sessiontest.Version]bool{}}
}

// dedupeWindow is shorter than the real one, so that more repeats get through.
const dedupeWindow = time.Second

func (r *run) send(c *wire.Call, sender *worker) {
	if at, repeat := r.sent[c.Key()]; repeat && r.Clock < at.Add(dedupeWindow) {
		return
	}
	r.sent[c.Key()] = r.Clock
	r.enqueue("call", &message{call: c, sender: sender})
}

func (r *run) forestall(c *wire.Call, o wire.Outcome) *wire.Outcome {
	if r.claims[c.ClaimName()] == nil {
		r.claims[c.ClaimName()] = &claim{outcome: &o}
	}
	return r.claims[c.ClaimName()].outcome
}

func (p *process) stopCall(stop session.Stop) {
	outcome := p.forestall(stop.Call, wire.Failure(skill.Cancelled, "the call was cancelled"))
	p.step()
	if outcome != nil && stop.Call.Claim != "" {
		p.storeReport(stop.Call.Report(*outcome))
	} else if outcome == nil && stop.Interrupt && !p.suffers(loss, "an interrupt") {
		p.interrupted[stop.Call.ID] = true
	}
}

// serve does with one delivery of a call what a skill worker or the sweeper would.
func (r *run) serve(m *message) {
	r.spawn("the holder of "+m.key, func(p *process) {
		c := m.call
		p.step()
		if r.deserted[sessiontest.Version{Skill: c.Skill, Number: c.Version}] {
			r.storeReport(wire.Report{Call: c.ID, Dispatch: c.Dispatch, Stranded: true})
		} else if outcome := p.outcomeOf(c); outcome == nil {
			r.after(time.Second, func() { r.giveBack(m) })
			return
		} else if p.step(); !m.sender.offer(p, c.Report(*outcome)) {
			p.step()
			r.storeReport(c.Report(*outcome))
		}
		p.step()
		r.acknowledge(m)
	}, func() { r.giveBack(m) })
}

// outcomeOf returns nil while a live worker has the call.
func (p *process) outcomeOf(c *wire.Call) *wire.Outcome {
	if c.Expired(p.Clock) {
		p.forestall(c, wire.NotStarted(c))
	}
	m, standing := sessiontest.Sample(c.Skill, c.Version), p.claims[c.ClaimName()]
	switch {
	case c.Claim == "" && standing == nil, p.bug == ignoreClaims:
		return new(p.execute(c, m))
	case standing == nil:
	case standing.outcome != nil:
		return standing.outcome
	case !standing.owner.ended:
		return nil
	case m.Effectful() && !m.Idempotent:
		standing.outcome = new(wire.Failure(skill.OutcomeUnknown, "the worker was lost during the call"))
		return standing.outcome
	}
	mine := &claim{owner: p}
	p.claims[c.ClaimName()] = mine
	p.step()
	outcome := p.execute(c, m)
	p.step()
	mine.outcome = &outcome
	return mine.outcome
}

// execute runs the skill itself. m is nil for a prompt.
func (p *process) execute(c *wire.Call, m *skill.Manifest) wire.Outcome {
	o := wire.Outcome{Result: p.behave(c), Attempts: 1}
	if m == nil || m.Run.Steps != nil {
		if o.Status == skill.StatusPending {
			o.Result = fine
		}
		return o
	}
	p.logf("%s runs %s %s: %s %s", p.name, c.Skill, c.ID, o.Status, o.Code)
	p.checkExecution(c, m)
	if o.Status != skill.StatusError || o.Code == skill.Timeout {
		p.noteEffect(c, m)
	}
	if p.chance(0.1) {
		p.storeReport(wire.Report{Call: c.ID, Dispatch: c.Dispatch, Progress: "half way", ProgressAt: p.Clock})
	}
	if o.Status == skill.StatusPending {
		p.complete(c)
	}
	p.sleep(p.aWhile() / 30)
	if p.interrupted[c.ID] {
		o.Result = skill.Failure(skill.Cancelled, "the call was interrupted")
	}
	if o.Status == skill.StatusError && p.effects[c.ID] { // in this attempt or an earlier one
		o.Code = skill.OutcomeUnknown
	}
	return o
}
