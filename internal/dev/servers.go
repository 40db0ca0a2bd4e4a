package dev

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/gofrs/flock"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/standin"
)

// configure reads the configuration, and serves the stand-in if it names no model.
func (d *Deployment) configure(path string) (err error) {
	if d.Config, err = config.Load(path, os.Getenv); err != nil {
		return err
	}
	if err = d.Config.NeedModels(); !errors.Is(err, config.ErrNoModel) {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: standin.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	d.onClose(func() { _ = server.Close() })
	d.StandIn = true
	d.Config.Models[config.Default] = model.Endpoint{Name: config.Default, BaseURL: "http://" + listener.Addr().String() + "/v1", Model: "stand-in"}
	return nil
}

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
	d.onClose(func() { _ = lock.Close() })
	if err := os.WriteFile(filepath.Join(store, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	// The server would say the same, but only after it had loaded the store.
	trial, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("NATS cannot have port %d: %w; pick another with --port, or use the server there by setting NATS_URL", port, err)
	}
	_ = trial.Close()
	server, err := embedded.NATS(store, port, true)
	if err != nil {
		return err
	}
	d.onClose(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	d.NATS = bus.Options{URL: server.ClientURL(), Name: d.NATS.Name, Log: d.NATS.Log}
	return nil
}

func (d *Deployment) startRedis() (url string, err error) {
	server, password := miniredis.NewMiniRedis(), rand.Text()
	server.RequireAuth(password)
	server.ClockTTL(true)
	if err := server.Start(); err != nil {
		return "", fmt.Errorf("start Redis: %w", err)
	}
	d.onClose(server.Close)
	return "redis://:" + password + "@" + server.Addr(), nil
}
