package upkeep_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/model/modeltest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// gate is a skill whose calls wait until it is opened if their text is "slow", and otherwise return it.
type gate struct {
	*testbed.Skill
	entered, open chan struct{}
}

func newGate(bed *testbed.Bed, name, yaml string) *gate {
	g := &gate{entered: make(chan struct{}, 100), open: make(chan struct{})}
	g.Skill = bed.Skill(name, yaml, func(ctx context.Context, _ *skill.Call, in testbed.Text) (any, error) {
		if in.Text == "slow" {
			g.entered <- struct{}{}
			select {
			case <-g.open:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return name + ":" + in.Text, nil
	})
	return g
}

// call submits the request "a" of a session.
func call(bed *testbed.Bed, session, text, name string) {
	bed.T.Helper()
	bed.Submit(session, event.Request{ID: "a", Message: testbed.Calling(text, name)})
}

func TestTrimmingKeepsWhatIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	stuck := newGate(bed, "stuck", "concurrency: 1")
	bed.Deploy("", stuck.Skill, bed.Skill("quick", "", nil))
	bed.Say("before", testbed.Calling("x", "quick"))
	bed.Submit("thinking", event.Request{ID: "a", Message: modeltest.Script{DelayMS: 60_000}.Message()})
	call(bed, "running", "slow", "stuck")
	<-stuck.entered
	call(bed, "queued", "x", "stuck")
	for i := range 5 {
		bed.Say(fmt.Sprint("behind", i), testbed.Calling("x", "quick"))
	}

	bed.Until(func() error { return bed.Holds(2, bed.Bus.Calls) })
	first, err := bed.Bus.Inbox.Next(bed.Ctx, ">", 0)
	if _, s, _ := bus.Split(first.Subject); err != nil || s.ID != "thinking" {
		t.Errorf("the inbox starts with %v, %v", first, err)
	}
	close(stuck.open)
	bed.Shows(bed.Await("running", event.Reply, "a"), "stuck:slow")
	bed.Shows(bed.Await("queued", event.Reply, "a"), "stuck:x")
	bed.Must(bed.Session("thinking").Cancel(bed.Ctx, "a"))
	bed.Until(func() error { return bed.Holds(0, bed.Bus.Inbox, bed.Bus.Calls) })
}

func TestACallThatWaitsTooLongNeverRuns(t *testing.T) {
	t.Parallel()
	for _, effects := range []string{"no_op", "write"} {
		t.Run(effects, func(t *testing.T) {
			t.Parallel()
			bed := testbed.New(t)
			busy := newGate(bed, "busy", "concurrency: 1\nqueue_timeout_seconds: 0.5\napproval: none\nside_effects: "+effects)
			bed.Deploy("", busy.Skill)
			call(bed, "running", "slow", "busy")
			<-busy.entered
			bed.Shows(bed.Say("late", testbed.Calling("x", "busy")), "service_unavailable", "nothing was done")
			close(busy.open)
			bed.Shows(bed.Await("running", event.Reply, "a"), "busy:slow")
			bed.Until(func() error { return bed.Holds(0, bed.Bus.Calls) })
			if n := busy.Runs.Load(); n != 1 {
				t.Errorf("the skill ran %d times", n)
			}
		})
	}
}

// abandon registers a skill whose workers are gone.
func abandon(bed *testbed.Bed, s *testbed.Skill) {
	bed.T.Helper()
	bed.Skills(s.Skill)()
	_, err := bed.Catalog.Await(bed.Ctx, func(v *catalog.View) bool { return len(v.Workers) == 0 })
	bed.Must(err)
}

func TestStrandedCallsMoveToTheVersionThatServes(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	abandon(bed, bed.Skill("lookup", "", nil))
	bed.Agent("")
	call(bed, "s", "x", "lookup")
	bed.Until(func() error { return bed.Holds(1, bed.Bus.Calls) })
	bed.Skills(bed.Skill("lookup", "version: 2.0.0", nil).Skill)
	bed.Shows(bed.Await("s", event.Reply, "a"), "lookup:x")
	bed.Until(func() error { return bed.Holds(0, bed.Bus.Calls) })
}

func TestALostWorkerWithNoSuccessorLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	abandon(bed, bed.Skill("charge", "side_effects: write\napproval: none\nqueue_timeout_seconds: 1", nil))
	bed.Agent("")
	call(bed, "s", "x", "charge")
	c := queued(bed)
	// The bed's connection has no heartbeat, so this is the claim of a worker that died.
	_, err := bed.Bus.WriteClaim(bed.Ctx, c.Session, c.Claim, bus.Claim{Attempts: 1, Unsure: true, Unrepeatable: true})
	bed.Must(err)
	bed.Shows(bed.Await("s", event.Reply, "a"), "outcome_unknown")
}

// queued waits for the first call in the stream.
func queued(bed *testbed.Bed) (c wire.Call) {
	bed.Until(func() error {
		m, err := bed.Bus.Calls.Next(bed.Ctx, ">", 0)
		if err != nil {
			return err
		}
		return wire.Unmarshal(m.Data, &c)
	})
	return c
}

func TestATaskThatStillRunsIsNotMovedToANewVersion(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	abandon(bed, bed.Skill("report", "async: true", nil))
	bed.Agent("")
	call(bed, "running", "x", "report")
	c := queued(bed)
	defer bed.Catalog.Appear(catalog.Presence{}).Stop()
	claim, err := bed.Bus.WriteClaim(bed.Ctx, c.Session, c.Claim, bus.Claim{Attempts: 1})
	bed.Must(err)
	call(bed, "waiting", "y", "report")
	behind := bed.Await("waiting", event.Reply, "a").Tasks[0]

	next := bed.Skill("report", "version: 2.0.0\nasync: true", nil)
	bed.Skills(next.Skill)
	bed.Await("waiting", event.Reply, behind) // so the sweep has passed the running call
	claim.Outcome = &wire.Outcome{Result: skill.OK([]byte(`"by the old version"`))}
	_, err = bed.Bus.WriteClaim(bed.Ctx, c.Session, c.Claim, claim)
	bed.Must(err)
	if reply := bed.Await("running", event.Reply, c.ID); !strings.Contains(reply.Text+string(reply.Data), "old version") || next.Runs.Load() != 1 {
		t.Errorf("the new version ran %d calls, and the task ended in %s", next.Runs.Load(), wire.JSON(reply))
	}
}

func TestCallsAreTrimmedAmongManySkills(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t)
	var skills []*testbed.Skill
	for name := range strings.SplitSeq("abcdefghijkl", "") {
		skills = append(skills, bed.Skill(name, "", nil))
	}
	bed.Deploy("", skills...)
	bed.Shows(bed.Say("s", testbed.Calling("x", "a", "k", "a")), "a:x | k:x | a:x")
	bed.Until(func() error { return bed.Holds(0, bed.Bus.Calls) })
}
