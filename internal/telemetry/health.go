package telemetry

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// health is what the probes answer from.
type health struct {
	stop    <-chan struct{}
	conn    atomic.Pointer[nats.Conn]
	serving atomic.Bool
}

// Connected gives the connection that the program works through.
func (h *health) Connected(conn *nats.Conn) { h.conn.Store(conn) }

// Ready says that the program has started to take work.
func (h *health) Ready() { h.serving.Store(true) }

func (h *health) draining() bool {
	select {
	case <-h.stop:
		return true
	default:
		return false
	}
}

// liveness fails only for what a restart cures. An outage of NATS is not that.
func (h *health) liveness() error {
	if conn := h.conn.Load(); conn != nil && conn.IsClosed() && !h.draining() {
		return errors.New("the connection to NATS is closed for good")
	}
	return nil
}

func (h *health) readiness() error {
	switch conn := h.conn.Load(); {
	case h.draining():
		return errors.New("draining")
	case conn == nil || !conn.IsConnected():
		return errors.New("not connected to NATS")
	case !h.serving.Load():
		return errors.New("starting")
	}
	return nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
