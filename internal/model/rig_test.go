package model

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/model/modeltest"
)

var testTools = []chat.Tool{
	{Name: "echo", Description: "Returns its arguments.", Schema: []byte(`{"type":"object","properties":{"text":{"type":"string"}}}`)},
	{Name: "ping"},
}

func say(text string) Request {
	return Request{Messages: []chat.Message{{Role: chat.User, Text: text}}, Tools: testTools, Wait: time.Minute}
}

// response is served in place of the scripted model's.
type response struct {
	Status  int
	Headers map[string]string
	Body    string
	Cut     bool
}

func answering(body string) response { return response{Status: http.StatusOK, Body: body} }

func (r response) write(w http.ResponseWriter) {
	for name, value := range r.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body)
	if r.Cut {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
}

// rig is a client and a real HTTP server joined by pipes, so that both run on synctest's clock.
type rig struct {
	*Client
	model modeltest.Server
	dials atomic.Int64

	mu       sync.Mutex
	requests []string
	times    []time.Time
	last     *http.Request
	logs     strings.Builder
}

func newRig(t *testing.T, e Endpoint, responses ...response) *rig {
	t.Helper()
	r := new(rig)
	if e.BaseURL == "" {
		e.BaseURL = "http://model.test/v1"
	}
	if e.Model == "" {
		e.Model = "m"
	}
	var err error
	if r.Client, err = New(e, nil, slog.New(slog.NewTextHandler(&r.logs, nil))); err != nil {
		t.Fatal(err)
	}
	r.model.Observe(func(body []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests, r.times = append(r.requests, string(body)), append(r.times, time.Now())
	})
	var served atomic.Int64
	next := func(w http.ResponseWriter, _ []byte) bool {
		n := int(served.Add(1))
		if n <= len(responses) {
			responses[n-1].write(w)
		}
		return n <= len(responses)
	}
	r.model.Override(next)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.last = req
		r.mu.Unlock()
		if strings.HasSuffix(req.URL.Path, "/embeddings") {
			next(w, nil)
			return
		}
		r.model.ServeHTTP(w, req)
	})}
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	r.doer.transport.Proxy = nil
	r.doer.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		r.dials.Add(1)
		return listener.dial()
	}
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	t.Cleanup(func() {
		r.Close()
		server.Close()
	})
	return r
}

func (r *rig) complete(t *testing.T, request Request) (Answer, error) {
	return Chain{r.Client}.Complete(t.Context(), request)
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, errors.New("connection refused")
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// screen is what a reader of the deltas would show.
type screen struct {
	t       *testing.T
	attempt int
	text    string
	ever    string
	deltas  int
}

func (s *screen) onText(attempt, offset int, text string) {
	if attempt > s.attempt {
		s.attempt, s.text = attempt, ""
	}
	if attempt != s.attempt || offset != len(s.text) {
		s.t.Errorf("delta %d at %d follows %d bytes of attempt %d", attempt, offset, len(s.text), s.attempt)
	}
	s.text, s.ever, s.deltas = s.text+text, s.ever+text, s.deltas+1
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %s", part, text)
		}
	}
}

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %s", part, text)
		}
	}
}
