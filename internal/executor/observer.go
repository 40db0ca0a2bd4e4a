package executor

import (
	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Observer hears what a worker does, shadow calls aside. It is called concurrently and must not block.
type Observer interface {
	Connected(*nats.Conn)
	// Delivered is called for each delivery of a call, and returns the traceparent for its skill.
	// done gets a nil outcome if the call goes back to the queue. before is set if it had ended already.
	Delivered(*wire.Call, *skill.Manifest) (traceParent string, done func(o *wire.Outcome, before bool))
}
