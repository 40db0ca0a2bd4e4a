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

	mu    sync.Mutex
	w     http.ResponseWriter // nil once closed
	pulse *time.Timer         // nil until the first write
}

// newStream sends nothing yet, so that an early failure can still have a status. broken is called if a write fails.
func newStream(w http.ResponseWriter, broken func()) *eventStream {
	return &eventStream{w: w, broken: broken}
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
	if s.pulse == nil {
		s.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		s.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
		s.pulse = time.AfterFunc(heartbeat, func() { s.write([]byte(":\n\n")) })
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

func (s *eventStream) begun() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pulse != nil
}

func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w = nil; s.pulse != nil {
		s.pulse.Stop()
	}
}
