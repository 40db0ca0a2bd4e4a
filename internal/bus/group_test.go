package bus_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/wire"
)

func TestBatchedWritesGetTheirOwnSequencesAndConflicts(t *testing.T) {
	t.Parallel()
	b, ctx := bustest.New(t), t.Context()
	b.GroupWrites(true)
	const sessions, each = 200, 5
	var writers sync.WaitGroup
	var conflicts atomic.Int32
	for s := range sessions {
		writers.Go(func() {
			subject, last := bus.Journal.Of(wire.Session{App: "a", ID: fmt.Sprint(s)}), uint64(0)
			for i := range each {
				if s%50 == 0 && i == each-1 {
					if _, err := b.Journal.Swap(ctx, subject, last+1, []byte("stale")); errors.Is(err, bus.ErrConflict) {
						conflicts.Add(1)
					}
				}
				var err error
				if last, err = b.Journal.Swap(ctx, subject, last, fmt.Append(nil, s, i)); err != nil {
					t.Errorf("write %d of session %d: %v", i, s, err)
					return
				}
			}
		})
	}
	writers.Wait()
	stored, batched := 0, 0
	for m, err := range b.Journal.Walk(ctx, ">", 0) {
		must(t, err)
		if stored++; m.Header.Get("Nats-Batch-Id") != "" {
			batched++
		}
	}
	if stored != sessions*each || batched == 0 || conflicts.Load() != sessions/50 {
		t.Errorf("%d stored, %d of them in batches, and %d conflicts", stored, batched, conflicts.Load())
	}
}

func TestAMessageIsPassedOnlyToAWorkerWithRoom(t *testing.T) {
	t.Parallel()
	from, ctx := bustest.New(t), t.Context()
	to := bustest.Connect(t, from.Conn.ConnectedUrl())
	passed := make(chan *bus.Msg, 3)
	_, err := to.Inbox.Queue("test", "", 1).OnPassed(ctx, func(m *bus.Msg) { passed <- m })
	must(t, errors.Join(err, to.Conn.Flush()))
	source := from.Inbox.Queue("test", "", 3)
	pulled := consume(t, source)

	kept := make(chan string, 3)
	for _, step := range [][2]string{{"first", to.ID}, {"no room", to.ID}, {"no worker", "gone"}} {
		_, err := from.Inbox.Publish(ctx, bus.Chat.Of(talk), nil, []byte(step[0]))
		must(t, err)
		(<-pulled).PassTo(step[1], func() { kept <- step[0] })
		if step[0] != "first" && <-kept != step[0] {
			t.Errorf("%s: another message was kept", step[0])
		}
	}
	m := <-passed
	if string(m.Data) != "first" || m.Subject != bus.Chat.Of(talk) || m.Sequence != 1 || source.Busy() != 2 {
		t.Errorf("passed %+v, leaving %d held", m, source.Busy())
	}
	m.Nak(0) // the new holder settles it
	if again := <-pulled; again.Sequence != 1 {
		t.Errorf("message %d came again", again.Sequence)
	}
}
