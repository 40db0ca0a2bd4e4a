package dev

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/skillbus/skillbus/internal/bus"
)

// startNATS starts the embedded server, on a store that only one run may use at a time.
func (d *Deployment) startNATS(data string, port int) error {
	// The store is a folder of its own so that it is private even if data was there before.
	store := filepath.Join(data, "nats")
	if err := os.MkdirAll(store, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(store, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return fmt.Errorf("another `skillbus dev` is using %s; talk to it with `skillbus ask`, or pick another folder with --data", data)
	}
	d.parts.OnClose(func() { _ = lock.Close() })
	if err := os.WriteFile(filepath.Join(store, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	// The server would say the same, but only after it had loaded the store.
	trial, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("NATS cannot have port %d: %w; pick another with --port, or use the server there by setting NATS_URL", port, err)
	}
	_ = trial.Close()
	url, err := d.parts.NATS(&server.Options{Port: port, StoreDir: store, SyncAlways: true})
	d.NATS = bus.Options{URL: url, Name: d.NATS.Name, Log: d.NATS.Log}
	return err
}
