package bus

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
)

// A server that syncs before it acknowledges does so once for each write to a stream, one after
// the other, but only a few times for an atomic batch. So under load, writes go in batches.
const (
	// loneWrites is how many may be under way singly before others wait for a batch.
	loneWrites = 12
	// minGroup is the fewest writes that repay the fixed cost of a batch.
	minGroup      = 16
	maxGroup      = 500
	maxGroupBytes = 4 << 20
	// waryFor is how long writes that may well conflict go singly after one has spoiled a batch.
	waryFor = 10 * time.Second
)

// group is the writes to one stream that wait for those under way.
type group struct {
	mu        sync.Mutex
	underWay  int
	waiting   []*Write
	waryUntil time.Time
}

func (g *group) add(w *Write) {
	g.mu.Lock()
	if w.guess && time.Now().Before(g.waryUntil) {
		g.mu.Unlock()
		w.send()
		return
	}
	if g.underWay >= loneWrites || len(g.waiting) > 0 {
		g.waiting = append(g.waiting, w)
		g.mu.Unlock()
		return
	}
	g.underWay++
	g.mu.Unlock()
	g.sendAlone(w)
}

func (g *group) sendAlone(w *Write) {
	w.stream.bus.requester.send(w.msg, func(m *nats.Msg, err error) {
		w.done <- readReceipt(m, err)
		g.finish(1)
	})
}

// finish notes that n writes are no longer under way, and once none is, sends those that wait.
func (g *group) finish(n int) {
	g.mu.Lock()
	var next []*Write
	if g.underWay -= n; g.underWay == 0 {
		next = g.take()
		g.underWay = len(next)
	}
	g.mu.Unlock()
	if len(next) >= minGroup {
		g.sendBatch(next)
		return
	}
	for _, w := range next {
		g.sendAlone(w)
	}
}

func (g *group) take() []*Write {
	n := 0
	for size := 0; n < len(g.waiting) && n < maxGroup && size < maxGroupBytes; n++ {
		size += len(g.waiting[n].msg.Data)
	}
	taken := g.waiting[:n:n]
	g.waiting = append([]*Write(nil), g.waiting[n:]...)
	return taken
}

func (g *group) sendBatch(writes []*Write) {
	b, id := writes[0].stream.bus, nuid.Next()
	for i, w := range writes {
		m := w.msg
		m.Header = nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
		maps.Copy(m.Header, w.msg.Header)
		if i < len(writes)-1 {
			_ = b.Conn.PublishMsg(&m) // a gap fails the commit
			continue
		}
		m.Header["Nats-Batch-Commit"] = []string{"1"}
		b.requester.send(m, func(ack *nats.Msg, err error) { g.committed(writes, readReceipt(ack, err)) })
	}
}

func (g *group) committed(writes []*Write, r receipt) {
	if r.err != nil && !errors.Is(r.err, nats.ErrTimeout) {
		// None was stored, and the server does not say which one was at fault.
		g.mu.Lock()
		g.waryUntil = time.Now().Add(waryFor)
		g.mu.Unlock()
		for _, w := range writes {
			g.sendAlone(w)
		}
		return
	}
	for i, w := range writes {
		w.done <- receipt{seq: r.seq - uint64(len(writes)-1-i), err: r.err}
	}
	g.finish(len(writes))
}

// costlyWrite is how much longer than a read a write must take to be taken for one that syncs or replicates.
const costlyWrite = 50 * time.Microsecond

// TuneWrites finds out whether writes are costly enough to be worth batching, which NATS does not
// tell its clients. Going by the quickest of several tries makes that hold on a busy machine.
func (b *Bus) TuneWrites(ctx context.Context) error {
	subject := topicClaim.Subject("tuning")
	write, read := time.Hour, time.Hour
	for range 24 {
		began := time.Now()
		if _, err := b.Claims.Publish(ctx, subject, nil, nil); err != nil {
			return err
		}
		written := time.Now()
		if _, err := b.Claims.Last(ctx, subject); err != nil {
			return err
		}
		write, read = min(write, written.Sub(began)), min(read, time.Since(written))
	}
	b.GroupWrites(write-read > costlyWrite)
	b.Log.Debug("timed the server", "write", write, "read", read, "batching", b.grouping.Load())
	return nil
}

// GroupWrites switches batching on or off.
func (b *Bus) GroupWrites(on bool) { b.grouping.Store(on) }
