package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/wire"
)

// heartbeat is how often a stream shows proxies that it is alive.
const heartbeat = 15 * time.Second

// eventStream writes server-sent events. A reader that takes nothing for transferTime is dropped.
type eventStream struct {
	broken func()
	pulse  *time.Timer

	mu sync.Mutex
	w  http.ResponseWriter // nil once closed
}

// openStream sends the response's header. broken is called if a write fails.
func openStream(w http.ResponseWriter, broken func()) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	s := &eventStream{w: w, broken: broken}
	s.pulse = time.AfterFunc(heartbeat, func() { s.write([]byte(":\n\n")) })
	s.write(nil)
	return s
}

// send writes one event. fields are the whole lines that go before its data.
func (s *eventStream) send(fields string, data any) {
	s.write(append(append([]byte(fields+"data: "), wire.JSON(data)...), "\n\n"...))
}

func (s *eventStream) write(text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTime))
	if _, err := s.w.Write(text); err != nil || control.Flush() != nil {
		s.w = nil
		s.broken()
		return
	}
	s.pulse.Reset(heartbeat)
}

func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w = nil
	s.pulse.Stop()
}
