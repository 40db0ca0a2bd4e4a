//go:build unix

package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

// newSolo is a deployment with one worker of each kind. Its tests measure, so they run alone.
func newSolo(t *testing.T, modelTime time.Duration) (r *rig, agent *process) {
	t.Helper()
	r = newRig(t, 1, modelTime)
	r.nats[0].start()
	agent = r.agent(r.natsURL)
	r.skillWorker(r.natsURL)
	r.await(1)
	return r, agent
}

// fill stores n requests, each for a session of its own, keeping at most a few hundred under way.
func (r *rig) fill(s *bus.Stream, topic bus.Topic, n int, message string, pace func(sent int)) {
	r.t.Helper()
	body := wire.JSON(event.Request{ID: "a", Message: message})
	for sent := 0; sent < n; pace(sent) {
		writes := make([]*bus.Write, min(250, n-sent))
		for i := range writes {
			writes[i] = s.Start(topic.Of(wire.Session{App: app, ID: fmt.Sprint(topic, sent)}), nil, body)
			sent++
		}
		for _, w := range writes {
			_, err := w.Wait(r.ctx)
			must(r.t, err)
		}
	}
}

func (r *rig) timeTurn(ctx context.Context, session, skill string) time.Duration {
	began := time.Now()
	reply, err := r.client.Session(app, session).Ask(ctx, event.Request{Message: testbed.Calling("x", skill)})
	if ctx.Err() == nil && (err != nil || reply.Status != event.OK) {
		r.t.Errorf("a turn ended with %v, %.300s", err, wire.JSON(reply))
	}
	return time.Since(began)
}

func TestFigureMemoryOfWaitingTurns(t *testing.T) {
	const turns, limitMB = 100_000, 50
	r, agent := newSolo(t, 0)
	r.timeTurn(r.ctx, "first", "lookup")
	before := agent.residentMB()
	r.fill(r.bus.Inbox, bus.Chat, turns, testbed.Calling("x", "refund"), func(sent int) {
		r.until(recovery, func() error {
			if asked := int(r.model.Calls.Load()); asked < sent-100 {
				return fmt.Errorf("%d of %d turns have begun", asked, sent)
			}
			return nil
		})
	})
	r.until(recovery, r.drained)
	added := agent.residentMB() - before
	t.Logf("%d turns waiting for approval add %.0f MB to the agent worker's %.0f MB", turns, added, before)
	if added > limitMB {
		t.Errorf("that is over %d MB", limitMB)
	}

	if timers, err := r.bus.Timers.Info(r.ctx, ""); err != nil || timers.State.Msgs != turns {
		t.Fatalf("the timers are %+v, %v", timers, err)
	}
	began := time.Now()
	listed := gjson.ParseBytes(r.command("approvals", "--json")).Array()
	t.Logf("skillbus approvals lists the oldest %d in %s", len(listed), time.Since(began).Round(10*time.Millisecond))
	if len(listed) == 0 {
		t.FailNow()
	}
	r.command("approve", listed[0].Get("call").Str)
	reply, err := r.client.Session(app, listed[0].Get("session").Str).Await(r.ctx, "a")
	if err != nil || reply.Status != event.OK || r.ran("refund", "x") != 1 {
		t.Errorf("one approval led to %d refunds and %v, %.300s", r.ran("refund", "x"), err, wire.JSON(reply))
	}
}

// command returns the output of the skillbus program.
func (r *rig) command(args ...string) []byte {
	r.t.Helper()
	cmd := r.program(r.natsURL, "skillbus", args...).make()
	cmd.Stdout = nil
	out, err := cmd.Output()
	must(r.t, err)
	return out
}

// A merely busy system has as many chat callers at work as keep the skill, or the batch's slots, full.
func TestFigureChatBesideABatch(t *testing.T) {
	for _, c := range []struct {
		skill   string
		callers int
	}{{"lookup", 64}, {"scarce", 16}} {
		t.Run(c.skill, func(t *testing.T) {
			r, _ := newSolo(t, 50*time.Millisecond)
			var serial atomic.Int64
			turn := func(ctx context.Context) time.Duration {
				return r.timeTurn(ctx, fmt.Sprint("s", serial.Add(1)), c.skill)
			}
			median := func() time.Duration {
				times := make([]time.Duration, 15)
				for i := range times {
					times[i] = turn(r.ctx)
				}
				slices.Sort(times)
				return times[len(times)/2].Round(time.Millisecond)
			}
			stop := r.background(func(ctx context.Context) {
				var callers sync.WaitGroup
				for range c.callers {
					callers.Go(func() {
						for ctx.Err() == nil {
							turn(ctx)
						}
					})
				}
				callers.Wait()
			})
			busy := median()
			stop()

			r.fill(r.bus.Batches, bus.Batch, 50_000, testbed.Calling("batch", c.skill), func(int) {})
			began, done := time.Now(), r.ran(c.skill, "batch")
			beside := median()
			rate := float64(r.ran(c.skill, "batch")-done) / time.Since(began).Seconds()
			t.Logf("a chat turn takes %s beside %d chat callers, and %s beside 50,000 batch requests, which go on at %.0f a second", busy, c.callers, beside, rate)
			if beside > busy*3/2 || rate < 20 {
				t.Error("the batch holds up chat, or stands still")
			}
		})
	}
}
