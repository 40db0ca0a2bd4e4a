package inprocess

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/standin"
)

// NATS starts a JetStream server on loopback. Its URL holds the token, if the options have one.
func (p *Parts) NATS(o *server.Options) (string, error) {
	address := url.URL{Scheme: "nats"}
	if o.Authorization != "" {
		address.User = url.User(o.Authorization)
	}
	s, err := embedded.Start(o)
	if err != nil {
		return "", err
	}
	p.OnClose(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	address.Host = s.Addr().String()
	return address.String(), nil
}

// Redis starts one that keeps nothing. Its URL holds its password.
func (p *Parts) Redis() (string, error) {
	s, password := miniredis.NewMiniRedis(), rand.Text()
	s.RequireAuth(password)
	s.ClockTTL(true)
	if err := s.Start(); err != nil {
		return "", fmt.Errorf("start Redis: %w", err)
	}
	p.OnClose(s.Close)
	return "redis://:" + password + "@" + s.Addr(), nil
}

// StandIn serves the stand-in as c's default model, if c needs one and has none.
func (p *Parts) StandIn(c *config.Config) (serving bool, err error) {
	if err := c.NeedModels(); !errors.Is(err, config.ErrNoModel) {
		return false, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false, err
	}
	s := &http.Server{Handler: standin.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go s.Serve(listener) //nolint:errcheck // it ends only when it is closed
	p.OnClose(func() { _ = s.Close() })
	c.Models = maps.Clone(c.Models) // c may be a copy
	c.Models[config.Default] = model.Endpoint{Name: config.Default, BaseURL: "http://" + listener.Addr().String() + "/v1", Model: "stand-in"}
	return true, nil
}
