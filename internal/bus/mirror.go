package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/wire"
)

// topicMirror carries shadow calls, which are never stored: <skill>.<version>.
const topicMirror Topic = "mirror"

// Mirror has one worker of the call's version take it as a shadow call, and waits for the answer
// until ctx ends. With no such worker, the call is dropped.
func (b *Bus) Mirror(ctx context.Context, c *wire.Call) (wire.Mirrored, error) {
	var answer wire.Mirrored
	data, err := wire.Marshal(c)
	if err != nil {
		return answer, err
	}
	m, err := b.Conn.RequestWithContext(ctx, topicMirror.Subject(c.Skill, VersionToken(c.Version)), data)
	if errors.Is(err, nats.ErrNoResponders) {
		return wire.Mirrored{Dropped: true}, nil
	}
	if err == nil {
		err = wire.Unmarshal(m.Data, &answer)
	}
	return answer, err
}

// OnMirror passes this worker's share of a version's shadow calls to handle, which must not block.
func (b *Bus) OnMirror(skill, version string, handle func(c *wire.Call, answer func(wire.Mirrored))) (*nats.Subscription, error) {
	return b.Conn.QueueSubscribe(topicMirror.Subject(skill, VersionToken(version)), "workers", func(m *nats.Msg) {
		var c wire.Call
		if wire.Unmarshal(m.Data, &c) == nil {
			handle(&c, func(a wire.Mirrored) { _ = m.Respond(wire.JSON(a)) }) // shadow work may be lost
		}
	})
}
