package executor

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// slowShare is the part of its timeout past which an attempt is slow.
const slowShare = 0.8

func (w *worker) noteBreaker(s *Skill, state gobreaker.State) {
	if state != gobreaker.StateOpen {
		w.log.Info("a breaker is "+state.String(), "skill", s.ref)
		return
	}
	w.alert(s, event.Alert{Kind: event.AlertBreakerOpen,
		Message: fmt.Sprintf("%s keeps failing, so a worker leaves it alone for %s", s.ref, s.Breaker.Open.Duration())})
}

func (w *worker) noteDuration(j *job, took time.Duration) {
	s := j.service
	if took.Seconds() <= slowShare*float64(s.Timeout) {
		return
	}
	now, last := wire.Now(), s.lastSlow.Load()
	if now < wire.Instant(last).Add(time.Minute) || !s.lastSlow.CompareAndSwap(last, int64(now)) {
		return
	}
	w.alert(s.Skill, event.Alert{Kind: event.AlertSlowCall, App: j.Session.App, Session: j.Session.ID, Request: j.Request, Call: j.ID,
		Message: fmt.Sprintf("an attempt at %s took %s; its timeout is %s", s.ref, took.Round(time.Millisecond), s.Timeout.Duration())})
}

// alert does not block. Of a version's alerts of one kind, the fleet stores one a minute.
func (w *worker) alert(s *Skill, a event.Alert) {
	a.Skill, a.Version = s.Name, s.Version
	key := s.ref + " " + strconv.FormatInt(time.Now().Unix()/60, 10)
	w.busy.Go(func() {
		w.log.Warn(a.Message, "alert", a.Kind)
		if err := w.bus.Alert(w.life, key, a); err != nil {
			w.log.Warn("cannot store an alert", "error", err)
		}
	})
}
