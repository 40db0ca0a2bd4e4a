// Package embedded runs a NATS server inside the process, for `skillbus dev` and for tests.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS starts a JetStream server on loopback that stores under dir. Port 0 picks a free one.
// With sync it writes through to the disk before it acknowledges.
func NATS(dir string, port int, sync bool) (*server.Server, error) {
	return Start(&server.Options{Port: port, StoreDir: dir, SyncAlways: sync})
}

// Start is NATS for a caller that has more options, such as a cluster's.
func Start(o *server.Options) (*server.Server, error) {
	o.Host, o.Port, o.JetStream, o.NoSigs = "127.0.0.1", cmp.Or(o.Port, server.RANDOM_PORT), true, true
	s, err := server.NewServer(o)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	log := &fatalLog{}
	s.SetLogger(log, false, false)
	s.Start()
	if log.err.Load() == nil && s.ReadyForConnections(time.Minute) {
		return s, nil
	}
	s.Shutdown()
	if cause := log.err.Load(); cause != nil {
		return nil, fmt.Errorf("start NATS: %w", *cause)
	}
	return nil, errors.New("start NATS: it was not ready after a minute")
}

// fatalLog keeps the reason for a failed start, which the server reports only to its logger.
type fatalLog struct{ err atomic.Pointer[error] }

func (l *fatalLog) Fatalf(format string, args ...any) { l.err.Store(new(fmt.Errorf(format, args...))) }
func (*fatalLog) Noticef(string, ...any)              {}
func (*fatalLog) Warnf(string, ...any)                {}
func (*fatalLog) Errorf(string, ...any)               {}
func (*fatalLog) Debugf(string, ...any)               {}
func (*fatalLog) Tracef(string, ...any)               {}
