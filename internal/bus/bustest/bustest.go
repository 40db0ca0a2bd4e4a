// Package bustest gives tests a real NATS server.
package bustest

import (
	"log/slog"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/embedded"
)

// Server starts a server that lasts as long as the test, and returns its URL.
func Server(t testing.TB) string {
	t.Helper()
	s, err := embedded.NATS(t.TempDir(), 0, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	return s.ClientURL()
}

// Connect opens a connection that lasts as long as the test. It creates no stream.
func Connect(t testing.TB, url string) *bus.Bus {
	t.Helper()
	b, err := bus.Connect(t.Context(), bus.Options{URL: url, Log: Log(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// New starts a server with every stream on it, and connects to it.
func New(t testing.TB) *bus.Bus {
	t.Helper()
	b := Connect(t, Server(t))
	if err := b.Ensure(t.Context(), b.All()...); err != nil {
		t.Fatal(err)
	}
	return b
}

// Log writes warnings to the test's output.
func Log(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}
