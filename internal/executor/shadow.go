package executor

import (
	"time"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// shadowSlots is how many shadow calls of one version a worker takes at once.
const shadowSlots = 8

// mirror takes a shadow call if there is room. It touches nothing that a real call could notice.
func (w *worker) mirror(v *version, c *wire.Call, answer func(wire.Mirrored)) {
	select {
	case v.shadows <- struct{}{}:
	default:
		answer(wire.Mirrored{Dropped: true})
		return
	}
	reply := func(m wire.Mirrored) {
		<-v.shadows
		answer(m)
	}
	if !v.start(func(s *service) { reply(w.shadow(s.Skill, c)) }) {
		reply(wire.Mirrored{Dropped: true})
	}
}

func (w *worker) shadow(s *Skill, c *wire.Call) wire.Mirrored {
	r := run{skill: s, call: callOf(c)}
	if err := r.conform(); err != nil {
		return wire.Mirrored{Outcome: r.outcome(invalid(err))}
	}
	if !s.Harmless() && !s.DryRun || s.Run.Steps != nil {
		return wire.Mirrored{Outcome: wire.Outcome{Result: skill.OK(nil)}}
	}
	r.call.Context.DryRun = s.DryRun
	// With the real call's key, a backend might take the real call for a repeat of the dry run.
	r.call.Context.IdempotencyKey += "-shadow"
	began := time.Now()
	result := r.attempt(w.serving)
	if w.stopping() {
		return wire.Mirrored{Dropped: true}
	}
	r.unsure = false // a dry run changes nothing
	answer := wire.Mirrored{Executed: true, Took: time.Since(began), Outcome: r.outcome(result)}
	if limit := w.bus.MaxBody(); !fits(&answer.Outcome, limit) {
		answer.Hash = digest(detach(&answer.Outcome, limit))
		answer.Outcome.Preview = ""
	}
	return answer
}

// barred reports whether the version may not start a real call.
func (w *worker) barred(s *Skill) bool {
	if v := w.catalog.View().Version(s.Name, s.Version); v != nil {
		return v.Barred()
	}
	return s.Stage == skill.StageDisabled || s.Stage == skill.StageShadow && s.effectful()
}

// switchedOff reports whether an operator has left no version to take a session's call.
func (w *worker) switchedOff(s *Skill, session wire.Session) bool {
	view := w.catalog.View()
	v := view.Version(s.Name, s.Version)
	return v != nil && v.Stage != skill.StageShadow && view.Skill(s.Name).Route(session) == nil
}
