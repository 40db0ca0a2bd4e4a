// Package bus is the one home of skillbus's NATS plumbing: every subject, stream, bucket and
// pull loop. docs/architecture.md explains what each stream is for.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// Options say how to reach NATS. A user and password, or a token, go in the URL.
type Options struct {
	URL string
	// Credentials is a NATS credentials file.
	Credentials string
	// CA, Cert and Key are PEM files for TLS.
	CA, Cert, Key string
	// Replicas is how many copies a new stream gets: by default 3 on a cluster, else 1.
	Replicas int
	// Name shows in the server's list of connections.
	Name string
	// Inbox starts the subjects on which the connection gets its answers; _INBOX by default.
	Inbox string
	// Wait makes Connect keep trying until its context ends, as a worker should.
	Wait bool
	Log  *slog.Logger
}

// Bus is a connection to NATS, with skillbus's streams on it.
type Bus struct {
	Conn *nats.Conn
	JS   jetstream.JetStream
	// ID is unique to this connection, and names its worker.
	ID  string
	Log *slog.Logger

	Streams

	replicas  int
	ownsConn  bool
	requester *requester
	held      heldMessages
	reads     chan struct{}
	grouping  atomic.Bool
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu          sync.Mutex
	reconnected chan struct{}
}

// Connect opens a connection that reconnects for as long as it takes.
func Connect(ctx context.Context, o Options) (*Bus, error) {
	log := cmp.Or(o.Log, slog.Default())
	options := []nats.Option{
		nats.Name(o.Name),
		nats.SetCustomDialer(gatheringDialer{}),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("NATS is away; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Error("NATS reported an error", "error", err) }),
	}
	if o.Inbox != "" {
		options = append(options, nats.CustomInboxPrefix(o.Inbox))
	}
	if o.Credentials != "" {
		options = append(options, nats.UserCredentials(o.Credentials))
	}
	if o.CA != "" {
		options = append(options, nats.RootCAs(o.CA))
	}
	if o.Cert != "" {
		options = append(options, nats.ClientCert(o.Cert, o.Key))
	}
	var conn *nats.Conn
	err := Persist(ctx, log, "cannot reach NATS at NATS_URL", func() (err error) {
		conn, err = nats.Connect(cmp.Or(o.URL, nats.DefaultURL), options...)
		if err = withoutURL(err); err != nil && (!o.Wait || misconfigured(err)) {
			return backoff.Permanent(err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at NATS_URL: %w", err)
	}
	b, err := Over(conn, o)
	if err != nil {
		conn.Close()
		return nil, err
	}
	b.ownsConn = true
	return b, nil
}

// Over uses a connection that the caller keeps. Of the options it reads Replicas and Log.
func Over(conn *nats.Conn, o Options) (*Bus, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	b := &Bus{Conn: conn, JS: js, ID: nuid.Next(), Log: cmp.Or(o.Log, slog.Default()), replicas: o.Replicas,
		reads: make(chan struct{}, maxReads), reconnected: make(chan struct{})}
	if b.replicas == 0 && conn.ConnectedClusterName() != "" {
		b.replicas = 3
	}
	b.Streams = declareStreams(b)
	if b.requester, err = newRequester(conn); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	b.stop = stop
	connected := conn.StatusChanged(nats.CONNECTED)
	b.running.Go(func() { b.tend(ctx, connected) })
	return b, nil
}

// tend does the connection's periodic work in one goroutine.
func (b *Bus) tend(ctx context.Context, connected chan nats.Status) {
	defer b.Conn.RemoveStatusListener(connected)
	tick := time.NewTicker(250 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-tick.C:
			b.requester.expire(now)
			b.held.keepAlive(now)
		case <-connected:
			b.mu.Lock()
			close(b.reconnected)
			b.reconnected = make(chan struct{})
			b.mu.Unlock()
		}
	}
}

// Reconnected returns a channel that closes when the connection next comes back.
// Pulls, watches and live messages may have been lost by then.
func (b *Bus) Reconnected() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reconnected
}

// Close sends what is buffered and ends the connection, unless it is the caller's.
func (b *Bus) Close() {
	b.stop()
	b.running.Wait()
	b.requester.close()
	if b.Conn.IsConnected() {
		_ = b.Conn.FlushTimeout(time.Second) // an acknowledgement that is lost only brings a redelivery
	}
	if b.ownsConn {
		b.Conn.Close()
	}
}

// Persist calls try until it succeeds, fails with [backoff.Permanent] or ctx ends.
// It logs only the first failure, so an outage costs one line.
func Persist(ctx context.Context, log *slog.Logger, problem string, try func() error) error {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(0))
	var last error
	err := backoff.RetryNotify(try, backoff.WithContext(pauses, ctx), func(err error, _ time.Duration) {
		if last == nil {
			log.Warn(problem+"; trying again", "error", err)
		}
		last = err
	})
	if ctx.Err() != nil && err != nil {
		return errors.Join(err, last)
	}
	return err
}
