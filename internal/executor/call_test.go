package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

var countSchema = json.RawMessage(`{"type":"object","properties":{"n":{"type":"number"}},"required":["n"]}`)

func by(user string) func(*wire.Call) {
	return func(c *wire.Call) { c.User = &event.User{ID: user} }
}

func in(session string) func(*wire.Call) { return func(c *wire.Call) { c.Session.ID = session } }

func TestAPlainCallIsCheckedRunAndStoresNothing(t *testing.T) {
	r := newRig(t)
	contexts := make(chan skill.Context, 1)
	work := r.serve(skill.Manifest{SideEffects: noOp, InputSchema: countSchema}, func(ctx context.Context, c *skill.Call) skill.Result {
		contexts <- c.Context
		return echo(ctx, c)
	})
	_, err := r.bus.Calls.Publish(r.ctx, bus.CallSubject("work", "1.0.0"), nil, []byte("not a call"))
	r.must(err)
	r.ask(r.call(`{"n":"many"}`), skill.InputInvalid)
	r.ask(r.call(`{"n":1}`, expired), skill.ServiceUnavailable)
	c := r.call(`{"N":"7"}`, by("ann"))
	c.TraceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	equal(t, "data", string(r.ask(c, "").Data), `{"n":7}`)
	x := receive(r, contexts)
	equal(t, "context", fmt.Sprint([]string{x.App, x.SessionID, x.RequestID, x.CallID, x.IdempotencyKey, x.UserID, x.TraceID}),
		"[shop s1 r1 c3 c3 ann 0af7651916cd43dd8448eb211c80319c]")
	work.wantAttempts(t, 1)
	claims, err := r.bus.Claims.Info(r.ctx, "")
	r.must(err)
	equal(t, "the number of claims", claims.State.LastSeq, 0)
}

func TestQuotaCountsOnlyCallsThatRun(t *testing.T) {
	r := newRig(t)
	if left := time.Until(r.bus.Counter(time.Now(), time.Minute).Ends); left < 2*time.Second {
		<-time.After(left) // the calls must fall in one window
	}
	work := r.serve(skill.Manifest{InputSchema: countSchema, Quota: skill.Quota{PerMinute: 3, PerUserPerDay: 2}}, echo)
	first := r.call(`{"n":1}`, by("ann"), claimed)
	r.ask(first, "")
	r.ask(again(first), "")
	r.ask(r.call(`{}`, by("ann")), skill.InputInvalid)
	r.ask(r.call(`{"n":2}`, by("ann")), "")
	r.ask(r.call(`{"n":3}`, by("ann")), skill.QuotaExceeded)
	r.ask(r.call(`{"n":4}`, by("bob")), "")
	r.ask(r.call(`{"n":5}`, by("bob")), skill.QuotaExceeded)
	work.wantAttempts(t, 3)
	bobs, err := r.bus.Counter(time.Now(), 24*time.Hour, "skill", "work", "shop", "bob").Total(r.ctx)
	r.must(err)
	equal(t, "bob's count", bobs, 1)
}

func TestTheCacheIsKeyedByAllThatACallIsGiven(t *testing.T) {
	r := newRig(t)
	r.serve(skill.Manifest{SideEffects: noOp, Cache: 60}, echo)
	hit := func(arguments string, changes ...func(*wire.Call)) bool {
		return r.ask(r.call(arguments, changes...), "").Cached
	}
	equal(t, "a first hit", hit(`{"n":1}`), false)
	equal(t, "a hit from another session", hit(`{"n":1}`, in("s2")), true)
	equal(t, "a hit for other arguments", hit(`{"n":2}`), false)
	equal(t, "a hit for another user", hit(`{"n":1}`, by("bob")), false)
	equal(t, "a hit for another app", hit(`{"n":1}`, func(c *wire.Call) { c.Session.App = "bank" }), false)
	equal(t, "a hit for other injected fields", hit(`{"n":1}`, func(c *wire.Call) { c.Injected = []byte(`{"a":1}`) }), false)
	r.bus.Signal(bus.Erased, bus.Signal{Session: session})
	for hit(`{"n":1}`, in("s2")) { // ends once the signal has arrived, or the rig gives up
	}
}

func TestLargeDataGoesToTheObjectStore(t *testing.T) {
	r := newRig(t)
	data := wire.JSON(strings.Repeat("é", 1<<20))
	r.serve(skill.Manifest{}, func(context.Context, *skill.Call) skill.Result { return skill.OK(data) })
	o := r.ask(r.call(`{}`, claimed), "")
	stored, err := r.bus.GetObject(r.ctx, session, o.Object)
	r.must(err)
	if string(stored) != string(data) || o.Size != len(data) || o.Data != nil || o.Preview != string(data[:previewBytes-1]) {
		t.Errorf("stored %d bytes; size %d, %d inline, preview of %d", len(stored), o.Size, len(o.Data), len(o.Preview))
	}
}

func TestProgressIsCoalescedMaskedAndComesFirst(t *testing.T) {
	r := newRig(t)
	r.serve(skill.Manifest{SideEffects: noOp, Sensitive: []string{"card"}}, func(_ context.Context, c *skill.Call) skill.Result {
		for i := range 1000 {
			c.Progress(fmt.Sprint("step ", i, " for 4111-1111"))
		}
		return skill.OK(nil)
	})
	c := r.send(r.call(`{"card":"4111-1111"}`))
	var texts []string
	for report := r.report(c); report.Outcome == nil; report = r.report(c) {
		texts = append(texts, report.Progress)
	}
	if len(texts) == 0 || len(texts) > 10 || texts[len(texts)-1] != "step 999 for ***" {
		t.Errorf("progress was %q", texts)
	}
}

func TestConcurrencyBoundsRunningCalls(t *testing.T) {
	r, g := newRig(t), newGate()
	work := r.serve(skill.Manifest{SideEffects: noOp, Concurrency: 2}, g.pass)
	calls := []*wire.Call{r.send(r.call(`{}`)), r.send(r.call(`{}`)), r.send(r.call(`{}`))}
	receive(r, g.entered)
	receive(r, g.entered)
	info, err := r.bus.CallQueue("work", "1.0.0", 0).Info(r.ctx)
	r.must(err)
	equal(t, "the number of calls left in the queue", info.NumPending, 1)
	close(g.open)
	for _, c := range calls {
		r.outcome(c, "")
	}
	work.wantAttempts(t, 3)
}
