package faults

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A replicated stream answers differently from a single server. These share one cluster in the test's process.
func TestThreeReplicas(t *testing.T) {
	t.Parallel()
	url := testbed.Cluster(t, 0)
	bed := testbed.On(t, url)
	bed.Deploy("", bed.Skill("refund", "side_effects: write\napproval: {expires_seconds: 0.3}", nil), bed.Skill("lookup", "", nil))
	if info, err := bed.Bus.Journal.Info(bed.Ctx, ""); err != nil || info.Config.Replicas != 3 {
		t.Fatalf("the journal is %+v, %v", info, err)
	}
	for name, check := range map[string]func(*testing.T, *testbed.Bed){
		"one writer wins a swap":              checkSwapRace,
		"a write whose answer is lost counts": checkLostAnswers,
		"counters add up":                     checkCounters,
		"one claim stands":                    checkClaims,
		"a timer ends an approval":            checkTimers,
		"queues are trimmed":                  checkTrimming,
	} {
		t.Run(name, func(t *testing.T) {
			own := *bed
			own.T = t
			check(t, &own)
		})
	}
}

func race(n int, f func(i int)) {
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() { f(i) })
	}
	racers.Wait()
}

func checkSwapRace(t *testing.T, bed *testbed.Bed) {
	subject := bus.Journal.Of(wire.Session{App: bed.App, ID: "race"})
	var last atomic.Uint64
	for round := range 5 {
		var won atomic.Int32
		expected := last.Load()
		race(20, func(i int) {
			if seq, err := bed.Bus.Journal.Swap(bed.Ctx, subject, expected, fmt.Append(nil, round, i)); err == nil {
				won.Add(1)
				last.Store(seq)
			} else if !errors.Is(err, bus.ErrConflict) {
				t.Error(err)
			}
		})
		if won.Load() != 1 {
			t.Fatalf("%d writers won", won.Load())
		}
	}
}

func checkLostAnswers(t *testing.T, bed *testbed.Bed) {
	proxy := testbed.NewProxy(t, strings.TrimPrefix(bed.NATSURL, "nats://"))
	b := bustest.Connect(t, proxy.Addr)
	subject, now := bus.Journal.Of(wire.Session{App: bed.App, ID: "lost"}), time.Now()
	proxy.DropDown.Store(true)
	var writes sync.WaitGroup
	defer writes.Wait()
	writes.Go(func() {
		if seq, err := b.Journal.Swap(bed.Ctx, subject, 0, []byte("mine")); err != nil || seq == 0 {
			t.Errorf("the swap gave %d, %v", seq, err)
		}
	})
	writes.Go(func() {
		if total, err := b.Counter(now, time.Hour, "lost").Add(bed.Ctx, 5); err != nil || total != 5 {
			t.Errorf("adding 5 gave %d, %v", total, err)
		}
	})
	bed.Until(func() error {
		if total, _ := bed.Bus.Counter(now, time.Hour, "lost").Total(bed.Ctx); total == 0 {
			return errors.New("nothing is counted")
		}
		_, err := bed.Bus.Journal.Last(bed.Ctx, subject)
		return err
	})
	proxy.DropDown.Store(false)
	proxy.Cut()
}

func checkCounters(t *testing.T, bed *testbed.Bed) {
	counter := bed.Bus.Counter(time.Now(), time.Hour, "race")
	var totals sync.Map
	race(50, func(int) {
		total, err := counter.Add(bed.Ctx, 1)
		if _, twice := totals.Swap(total, nil); err != nil || twice || total < 1 || total > 50 {
			t.Errorf("adding gave %d, %v", total, err)
		}
	})
}

func checkClaims(t *testing.T, bed *testbed.Bed) {
	for round := range 20 {
		call := &wire.Call{Session: wire.Session{App: bed.App, ID: "claims"}, Claim: fmt.Sprint("c", round)}
		var started, forestalled bool
		race(2, func(i int) {
			if i == round%2 {
				_, err := bed.Bus.WriteClaim(bed.Ctx, call.Session, call.Claim, bus.Claim{Attempts: 1})
				started = err == nil
			} else {
				claim, err := bed.Bus.Forestall(bed.Ctx, call, wire.Failure(skill.Cancelled, "too late"))
				forestalled = err == nil && claim.Outcome != nil
			}
		})
		if started == forestalled {
			t.Fatalf("started: %t, forestalled: %t", started, forestalled)
		}
	}
}

func checkTimers(_ *testing.T, bed *testbed.Bed) {
	bed.Shows(bed.Say("timer", testbed.Calling("x", "refund")), "denied", "nobody answered")
}

func checkTrimming(_ *testing.T, bed *testbed.Bed) {
	bed.Shows(bed.Ask("trim", event.Request{Message: testbed.Calling("x", "lookup")}), "lookup:x")
	bed.Until(func() error { return bed.Holds(0, bed.Bus.Inbox, bed.Bus.Calls, bed.Bus.Results, bed.Bus.Timers) })
}
