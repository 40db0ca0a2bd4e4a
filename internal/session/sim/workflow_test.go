package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// tripRun has the model call the workflow trip, in which one skill may fail. The kills are its only faults.
func tripRun(seed uint64, failing string, killAt ...int) *run {
	r := newRun(seed)
	r.killAt, r.thorough = killAt, len(killAt) == 0
	r.model = func(s *session.State) session.Answer {
		a := session.Answer{Question: s.Turn.Question(), Message: said("Sorry.")}
		if s.Turn.Rounds == 0 {
			a.Message.Calls = []chat.Call{{Name: "trip"}}
		}
		return a
	}
	r.behave = func(c *wire.Call) skill.Result {
		if c.Skill == failing {
			return skill.Failure(skill.NotFound, "it failed")
		}
		return fine
	}
	r.react = func(e *event.Event) {
		if e.Type == event.ApprovalNeeded {
			r.after(r.aWhile(), func() { r.approve(e, supervisor) })
		}
	}
	r.request(session.ChatLane, event.Request{ID: "r1", Message: "Book my trip."})
	return r
}

// ending tells a run by its reply and the effects that it had. A kill that leaves a claim with
// no outcome makes that call's outcome unknown, and such a workflow must fail and say so.
func (r *run) ending() (ending string, unknown bool) {
	var effects []string
	for _, c := range r.opened {
		if unknown = unknown || c.outcome.Code == skill.OutcomeUnknown; r.effects[c.ID] {
			effects = append(effects, c.Skill)
		}
	}
	if unknown {
		return r.replies[0].Text + " " + string(r.opened[0].outcome.Code), true
	}
	slices.Sort(effects)
	return r.replies[0].Text + " " + strings.Join(effects, " "), false
}

func TestAWorkflowKilledAtEveryStep(t *testing.T) {
	for failing, want := range map[string]string{
		"nothing": "Booked: fine book book notify refund",
		"refund":  "Sorry. book book release release",
		"book":    "Sorry.",
	} {
		t.Run(failing+" fails", func(t *testing.T) {
			for s := range max(scaled(3), 1) {
				try := func(killAt ...int) (steps int) {
					r := tripRun(s, failing, killAt...)
					if err := r.finish(); err != nil {
						t.Fatalf("seed %d, killed at %v: %v", s, killAt, err)
					}
					got, unknown := r.ending()
					// Whether the room's fallback starts before the seat fails is a race.
					got = strings.TrimSpace(strings.TrimSuffix(got, "release upsert"))
					if unknown && (got != "Sorry. outcome_unknown" || killAt == nil) || !unknown && got != want {
						t.Fatalf("seed %d, killed at %v: got %q, want %q", s, killAt, got, want)
					}
					return r.steps
				}
				for step := range try() {
					try(step + 1)
					try(step+1, step+2+step%7) // and again while it recovers
				}
			}
		})
	}
}
