package testbed

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy is a loopback network that a test can break.
type Proxy struct {
	// Addr is where clients connect, as host:port.
	Addr string
	// While DropUp is set, what clients send is lost, and while DropDown is, what the server sends.
	// A connection that has lost bytes stays open, but passes nothing in that direction ever again.
	DropUp, DropDown atomic.Bool

	listener net.Listener
	open     sync.Map
}

// NewProxy passes connections on to target, a host:port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{listener: listen(t)}
	p.Addr = p.listener.Addr().String()
	t.Cleanup(p.Close)
	go func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

func (p *Proxy) serve(client net.Conn, target string) {
	defer client.Close()
	p.open.Store(client, nil)
	defer p.open.Delete(client)
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(&lossy{to: server, drop: &p.DropUp}, client)
	}()
	_, _ = io.Copy(&lossy{to: client, drop: &p.DropDown}, server)
}

type lossy struct {
	to     io.Writer
	drop   *atomic.Bool
	broken bool
}

func (l *lossy) Write(data []byte) (int, error) {
	if l.broken = l.broken || l.drop.Load(); l.broken {
		return len(data), nil
	}
	return l.to.Write(data)
}

// BlackHole starts or ends the loss of everything in both directions.
func (p *Proxy) BlackHole(on bool) {
	p.DropUp.Store(on)
	p.DropDown.Store(on)
}

// Cut closes the connections that are open.
func (p *Proxy) Cut() {
	for conn := range p.open.Range {
		conn.(net.Conn).Close()
	}
}

// Close cuts the connections and refuses new ones.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Cut()
}
