// Package client talks to skillbus from a Go service: ask, watch, approve, cancel.
//
// An app whose NATS account only publishes its chat, batch and control subjects and subscribes to
// its event and delta subjects can use all but those that read the journal: Watch, Entry, Position and Reply.
//
// Input that is refused before it is sent gives an [*event.Error] with the code [event.RequestInvalid].
package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

var (
	// ErrNotSetUp means that no agent worker has created the streams yet.
	ErrNotSetUp = bus.ErrNotSetUp
	// ErrFull means that skillbus has no room for more requests. Nothing was stored.
	ErrFull = bus.ErrFull
	// ErrNoReply means that the request has no stored reply, or none yet.
	ErrNoReply = errors.New("the request has no reply yet")
	// ErrNoEntry means that the session has no event at a sequence, or has been erased.
	ErrNoEntry = errors.New("the session has no such event")
	// ErrClosed means that the client or its connection was closed.
	ErrClosed = errors.New("the skillbus client is closed")
)

// Client is safe for concurrent use. One is enough for a process.
type Client struct {
	bus   *bus.Bus
	hub   *hub
	looks *rate.Limiter
	owned *nats.Conn
	close sync.Once
}

// New uses a connection that the caller keeps.
func New(conn *nats.Conn) (*Client, error) {
	b, err := bus.Over(conn, bus.Options{})
	if err != nil {
		return nil, err
	}
	return &Client{bus: b, hub: newHub(conn), looks: rate.NewLimiter(looksPerSecond, looksPerSecond)}, nil
}

// Connect opens a connection of its own, which reconnects for as long as it takes unless the options differ.
func Connect(ctx context.Context, url string, options ...nats.Option) (*Client, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		options = append([]nats.Option{nats.Timeout(min(time.Until(deadline), nats.DefaultTimeout))}, options...)
	}
	conn, err := bus.Dial(url, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	c, err := New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	c.owned = conn
	return c, nil
}

// Close ends the calls that wait with [ErrClosed]. Requests that are stored still run.
func (c *Client) Close() {
	c.close.Do(func() {
		c.hub.close()
		c.bus.Close()
		if c.owned != nil {
			c.owned.Close()
		}
	})
}

// Session is a handle on one conversation. It holds nothing, and needs no closing.
type Session struct {
	client *Client
	name   wire.Session
}

// Session names a conversation of an app. Each name is 1 to 128 of A-Z, a-z, 0-9, _ and -.
func (c *Client) Session(app, id string) Session { return Session{c, wire.Session{App: app, ID: id}} }

// App is the name of the session's app.
func (s Session) App() string { return s.name.App }

// ID is the session's name within its app.
func (s Session) ID() string { return s.name.ID }

func (s Session) check() error {
	select {
	case <-s.client.hub.closed:
		return ErrClosed
	default:
		return invalid(s.name.Check())
	}
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &event.Error{Code: event.RequestInvalid, Message: err.Error()}
}
