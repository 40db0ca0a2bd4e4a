package bus

import (
	"errors"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	maxGathered = 256 << 10
	// writeWait is how long a server may refuse to read before the connection is given up.
	writeWait = 10 * time.Second
)

// gatheringDialer makes connections that send many small writes as one. nats.go writes as soon as
// a message is published, and under load those system calls are a tenth of a worker's time.
type gatheringDialer struct{}

func (gatheringDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, nats.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	return gather(conn), nil
}

func gather(conn net.Conn) *gathering {
	g := &gathering{Conn: conn}
	g.changed.L = &g.mu
	go g.send()
	return g
}

// gathering adds no delay of its own: it only lets the goroutines that are ready run first.
type gathering struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	waiting []byte
	err     error
}

func (g *gathering) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.waiting) > maxGathered && g.err == nil {
		g.changed.Wait()
	}
	if g.err != nil {
		return 0, g.err
	}
	g.waiting = append(g.waiting, p...)
	g.changed.Broadcast()
	return len(p), nil
}

func (g *gathering) send() {
	var data []byte
	for err := error(nil); ; {
		g.mu.Lock()
		if err != nil {
			g.err = err
		}
		g.changed.Broadcast()
		for len(g.waiting) == 0 && g.err == nil {
			g.changed.Wait()
		}
		err = g.err
		g.mu.Unlock()
		if err != nil {
			// The reader's failure starts the reconnect. On a broken connection it comes by itself,
			// after the server's last words, which may say why.
			if errors.Is(err, os.ErrDeadlineExceeded) {
				_ = g.Conn.Close()
			}
			return
		}
		runtime.Gosched()
		g.mu.Lock()
		data, g.waiting = g.waiting, data[:0]
		g.mu.Unlock()
		if err = g.Conn.SetWriteDeadline(time.Now().Add(writeWait)); err == nil {
			_, err = g.Conn.Write(data)
		}
	}
}

// SetWriteDeadline does nothing, since writes outlast the call that made them.
func (g *gathering) SetWriteDeadline(time.Time) error { return nil }

// Close drops what has not been sent, as a lost connection would.
func (g *gathering) Close() error {
	g.mu.Lock()
	g.err = net.ErrClosed
	g.changed.Broadcast()
	g.mu.Unlock()
	return g.Conn.Close()
}
