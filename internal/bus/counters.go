package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/wire"
)

// Counter is a number that all workers share, for one window of time. It lasts a day.
type Counter struct {
	stream  *Stream
	subject string
	// Ends is when the window closes.
	Ends time.Time
}

// Counter returns the counter of these keys for the window of this length that holds now.
// Windows are aligned to UTC. The keys are hashed, so they may hold any text.
func (b *Bus) Counter(now time.Time, window time.Duration, keys ...string) Counter {
	sum := sha256.Sum256(wire.JSON(keys))
	start := now.Truncate(window)
	subject := topicCounter.Subject(hex.EncodeToString(sum[:16]), strconv.FormatInt(start.UnixMilli(), 10))
	return Counter{stream: b.Counters, subject: subject, Ends: start.Add(window)}
}

// Add adds n and returns the new total.
func (c Counter) Add(ctx context.Context, n int64) (int64, error) {
	header := nats.Header{"Nats-Incr": {fmt.Sprintf("%+d", n)}, jetstream.MsgIDHeader: {nuid.Next()}}
	w := c.stream.Start(c.subject, header, nil)
	r := w.wait(ctx)
	if r.err == nil && w.unsure { // the answer to a duplicate holds no total
		return c.Total(ctx)
	}
	return r.counter, r.err
}

// Total reads the counter.
func (c Counter) Total(ctx context.Context) (int64, error) {
	m, err := c.stream.Last(ctx, c.subject)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return gjson.GetBytes(m.Data, "val").Int(), nil
}
