package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillbus/skillbus/skill"
)

// connectTimeout allows for a server that installs itself when it starts.
const connectTimeout = time.Minute

// mcpServer is the connection that a server's tools share. It is made anew when it is lost.
type mcpServer struct {
	*setup
	program *program // or
	url     string
	header  http.Header

	client    *mcp.Client
	listeners sync.Map // progress token → *skill.Call
	holders   atomic.Int32

	life context.Context
	end  context.CancelFunc
	open sync.WaitGroup // connections

	mu      sync.Mutex
	current *mcpConn
}

// mcpConn is one connection. Once retired it takes no more calls, and ends with its last.
type mcpConn struct {
	ready   chan struct{} // closed when session or err is set
	session *mcp.ClientSession
	err     error

	retired, flooded atomic.Bool
	users            int // guarded by the server's mu
	hangUp           context.CancelFunc
}

func newMCPServer(s *setup) (_ *mcpServer, err error) {
	server, spec := &mcpServer{setup: s}, s.manifest.Run.MCP
	if len(spec.Command) > 0 {
		argv := make([]string, len(spec.Command))
		for i, word := range spec.Command {
			if argv[i], err = s.vars.expand(word, verbatim); err != nil {
				return nil, err
			}
		}
		server.program, err = newProgram(s, argv)
	} else if server.url, err = expandURL(spec.URL, s.vars); err == nil {
		server.header, err = s.vars.headers(spec.Headers)
	}
	if err != nil {
		return nil, err
	}
	server.life, server.end = context.WithCancel(context.Background())
	server.client = mcp.NewClient(&mcp.Implementation{Name: "skillbus", Version: "1"}, &mcp.ClientOptions{
		Capabilities:                &mcp.ClientCapabilities{},
		ProgressNotificationHandler: server.progress,
	})
	return server, nil
}

// acquire returns a working connection, which the caller must release.
func (s *mcpServer) acquire(ctx context.Context) (*mcpConn, error) {
	s.mu.Lock()
	if err := cmp.Or(ctx.Err(), s.life.Err()); err != nil {
		s.mu.Unlock()
		return nil, err
	}
	if s.current == nil || s.current.retired.Load() {
		s.current = s.dial()
	}
	conn := s.current
	conn.users++
	s.mu.Unlock()

	var err error
	select {
	case <-conn.ready:
		err = conn.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		s.release(conn)
		return nil, err
	}
	return conn, nil
}

func (s *mcpServer) release(conn *mcpConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.users--; conn.users == 0 && conn.retired.Load() {
		conn.hangUp()
	}
}

// dial connects apart from any one call, so that a slow start is not lost to a short timeout.
func (s *mcpServer) dial() *mcpConn {
	ctx, hangUp := context.WithCancel(s.life)
	conn := &mcpConn{ready: make(chan struct{}), hangUp: hangUp}
	s.open.Go(func() {
		defer hangUp()
		giveUp := time.AfterFunc(connectTimeout, hangUp)
		conn.session, conn.err = s.connect(ctx, conn)
		giveUp.Stop()
		if conn.err != nil {
			conn.retired.Store(true)
			close(conn.ready)
			return
		}
		close(conn.ready)
		context.AfterFunc(ctx, func() { _ = conn.session.Close() })
		_ = conn.session.Wait() // calls under way report the cause
		conn.retired.Store(true)
	})
	return conn
}

// listen sends a call the progress that comes under the token, until forget.
func (s *mcpServer) listen(call *skill.Call) (token string, forget func()) {
	token = rand.Text()
	s.listeners.Store(token, call)
	return token, func() { s.listeners.Delete(token) }
}

func (s *mcpServer) progress(_ context.Context, request *mcp.ProgressNotificationClientRequest) {
	p := request.Params
	if p == nil {
		return
	}
	call, ok := s.listeners.Load(fmt.Sprint(p.ProgressToken))
	if !ok {
		return
	}
	count := fmt.Sprint(p.Progress)
	if p.Total > 0 {
		count += fmt.Sprint(" of ", p.Total)
	}
	call.(*skill.Call).Progress(s.vars.hide(cmp.Or(p.Message, count), maxMessageBytes))
}

// hold keeps the server for one tool. It closes when the last tool lets go.
func (s *mcpServer) hold() (release func()) {
	s.holders.Add(1)
	return sync.OnceFunc(func() {
		if s.holders.Add(-1) == 0 {
			s.close()
		}
	})
}

func (s *mcpServer) close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	if s.program != nil {
		_ = s.program.Close() // it has no error to give
	}
	s.open.Wait()
}
