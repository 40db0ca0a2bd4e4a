package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// connect opens a session whose process or requests end with ctx.
func (s *mcpServer) connect(ctx context.Context, conn *mcpConn) (*mcp.ClientSession, error) {
	if s.program == nil {
		return s.client.Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:             s.url,
			HTTPClient:           &http.Client{Transport: mcpRoundTripper{ctx, s.header, conn}, CheckRedirect: neverFollow},
			MaxEventSize:         -1, // the whole body is limited
			MaxRetries:           2,
			DisableStandaloneSSE: true,
		}, nil)
	}

	c, err := s.program.start(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, c.stop)
	// The SDK would hang up on a server's first stray print.
	messages, filtered := io.Pipe()
	go func() {
		err := s.program.readMessages(c.Stdout, func(line []byte) bool {
			// Unlike gjson's check, json.Valid limits the depth.
			if !json.Valid(line) || !gjson.GetBytes(line, "jsonrpc").Exists() {
				return false
			}
			_, _ = filtered.Write(append(line, '\n')) // fails once the session has closed
			return true
		})
		conn.flooded.Store(errors.Is(err, errTooLarge))
		conn.retired.Store(true)
		filtered.CloseWithError(err)
	}()
	session, err := s.client.Connect(ctx, &mcp.IOTransport{Reader: messages, Writer: c.Stdin, MaxLineLength: -1}, nil)
	if err != nil && ctx.Err() == nil && c.ended() && c.Wait() != nil { // the SDK speaks only of a closed pipe
		err = fmt.Errorf("its program ended with %w, and what it printed is in the log: %w", c.Wait(), err)
	}
	return session, err
}

// post follows the request that carries a tool call, of which the SDK's errors say too little.
type post struct {
	client    *http.Client
	sent      atomic.Bool
	connected *atomic.Bool
	refusal   atomic.Pointer[refusal]
}

// refusal is a response outside 2xx.
type refusal struct {
	status    int
	header    http.Header
	body      []byte
	inSession bool
}

type postKey struct{}

func watchPost(ctx context.Context, client *http.Client) (context.Context, *post) {
	p := &post{client: client}
	ctx, p.connected = watchConnection(ctx)
	return context.WithValue(ctx, postKey{}, p), p
}

// mcpRoundTripper sends the SDK's requests as an http skill's are sent.
type mcpRoundTripper struct {
	life   context.Context
	header http.Header
	conn   *mcpConn
}

func (t mcpRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	release := func() bool { return false }
	if request.Method != http.MethodDelete { // the goodbye, which comes after life has ended
		release = context.AfterFunc(t.life, cancel)
	}
	done := func() { release(); cancel() }

	request = request.Clone(ctx)
	maps.Copy(request.Header, t.header)
	client := pooledClient
	p, watched := ctx.Value(postKey{}).(*post)
	if watched {
		client = p.client
	}
	response, err := client.Do(request)
	// A later request for the same call proves nothing about whether the tool ran.
	first := watched && !p.sent.Swap(true)
	if err == nil && watched && response.StatusCode/100 != 2 {
		if first {
			body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // the status stands without it
			p.refusal.Store(&refusal{response.StatusCode, response.Header, body, request.Header.Get("Mcp-Session-Id") != ""})
		}
		// Given the response, the SDK would end the session and every other call in it.
		err = errors.Join(errors.New(response.Status), response.Body.Close())
	}
	if err != nil {
		done()
		return nil, withoutURL(err)
	}
	response.Body = &limitedBody{ReadCloser: response.Body, conn: t.conn, done: done}
	return response, nil
}

type limitedBody struct {
	io.ReadCloser
	read int
	conn *mcpConn
	done func()
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.read > MaxResultBytes {
		b.conn.flooded.Store(true)
		return 0, errTooLarge
	}
	n, err := b.ReadCloser.Read(p)
	b.read += n
	return n, err
}

func (b *limitedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
