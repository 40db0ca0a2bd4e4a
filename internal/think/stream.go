package think

import (
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// stream publishes an answer's text while it is written.
type stream struct {
	bus     *bus.Bus
	subject string
	turn    *session.Turn
	// try is the model client's number for the attempt under way, and attempt is the caller's.
	try, attempt int
}

// restart readies the stream for another request, whose attempts count from 1 again.
func (s *stream) restart() {
	if s != nil {
		s.try = 0
	}
}

func (s *stream) publish(try, offset int, text string) {
	if try != s.try {
		// Counting the turn's milliseconds keeps attempts rising across rounds and workers, with nothing stored.
		elapsed := int(wire.Now()-s.turn.Started) / 1000
		s.try, s.attempt = try, max(s.attempt, elapsed+s.turn.Rounds)+1
	}
	const piece = 64 << 10 // an endpoint may send a whole long answer at once
	for first := true; first || text != ""; first = false {
		delta := event.Delta{Request: s.turn.ID, Attempt: s.attempt, Offset: offset, Text: wire.Prefix(text, piece)}
		_ = s.bus.Conn.Publish(s.subject, wire.JSON(delta)) // deltas may be lost; the reply is what counts
		offset, text = offset+len(delta.Text), text[len(delta.Text):]
	}
}
