package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/sashabaranov/go-openai"
)

const (
	maxReplyBytes = 64 << 20 // a stream spends some 300 bytes on each token
	maxErrorBytes = 64 << 10
	maxIdleConns  = 8192

	usageGrace = 2 * time.Second        // for the usage chunk, once the answer is whole
	drainGrace = 100 * time.Millisecond // for the body's end, which frees the connection for reuse
)

// doer sends an endpoint's requests, to the URLs and with the credentials that go-openai supplies.
// It follows no redirect, so that credentials reach the configured host alone.
type doer struct {
	transport     *http.Transport
	headers       http.Header
	timeout, idle time.Duration
}

func newDoer(e Endpoint, user *url.Userinfo) *doer {
	d := &doer{
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         dial,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // finds a dead shared connection
			MaxIdleConnsPerHost: maxIdleConns,
			IdleConnTimeout:     90 * time.Second,
			// Each waiting turn holds a pair, and a larger body passes them by.
			ReadBufferSize: 1 << 10, WriteBufferSize: writeBufferBytes,
		},
		headers: http.Header{},
		timeout: seconds(cmp.Or(e.TimeoutSeconds, 300)),
		idle:    seconds(cmp.Or(e.IdleTimeoutSeconds, 120)),
	}
	if user != nil && e.APIKey == "" {
		d.headers.Set("Authorization", "Basic "+basicToken(user))
	}
	for name, value := range e.Headers {
		d.headers.Set(name, value)
	}
	return d
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return thriftyConn{conn}, nil
}

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// Do implements openai.HTTPDoer.
func (d *doer) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), d.timeout)
	defer cancel()
	maps.Copy(req.Header, d.headers)
	var body []byte
	err := d.send(req.WithContext(ctx), func(from io.Reader) (err error) {
		if body, err = io.ReadAll(from); err == nil {
			err = checkBody(string(body))
		}
		return err
	})
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// blankChats returns the requests that go-openai would send for a plain and a streamed chat. They
// are filled in and their replies read here, because its structs are slow, lose fields and refuse common replies.
func (d *doer) blankChats(config openai.ClientConfig) (plain, stream *http.Request, err error) {
	var caught catcher
	config.HTTPClient = &caught
	// With no model named, go-openai refuses nothing on a guess.
	_, err = openai.NewClientWithConfig(config).CreateChatCompletion(context.Background(), openai.ChatCompletionRequest{})
	if plain = caught.request; plain == nil {
		return nil, nil, err
	}
	maps.Copy(plain.Header, d.headers)
	stream = plain.Clone(context.Background())
	stream.Header.Set("Accept", "text/event-stream")
	return plain, stream, nil
}

// catcher keeps a request instead of sending it.
type catcher struct{ request *http.Request }

func (c *catcher) Do(req *http.Request) (*http.Response, error) {
	c.request = req
	return nil, errors.ErrUnsupported
}

// chat sends a copy of a blank request with the body that encode appends, and reads the answer into r.
func (d *doer) chat(ctx context.Context, blank *http.Request, encode func([]byte) []byte, r *reply) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	req := blank.WithContext(ctx)
	req.Body, req.ContentLength = newBody(encode)
	req.GetBody = func() (io.ReadCloser, error) {
		body, _ := newBody(encode)
		return body, nil
	}

	watch := watchdog{limit: d.timeout, cancel: cancel}
	defer watch.stop()
	if r.typist != nil {
		watch.allow(d.idle)
	}
	return d.explain(ctx, d.send(req, func(body io.Reader) error {
		watch.body = body
		return r.read(&watch, watch.allow)
	}))
}

// explain names the limit that ended a request, if one did.
func (d *doer) explain(ctx context.Context, err error) error {
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case ctx.Err() == context.DeadlineExceeded:
		return &failure{kind: outage, what: fmt.Sprintf("no whole answer within %v (timeout_seconds)", d.timeout)}
	}
	return &failure{kind: outage, what: fmt.Sprintf("silent for %v (idle_timeout_seconds)", d.idle)}
}

// send gives read the body of a successful response, and turns any other into a failure.
func (d *doer) send(req *http.Request, read func(io.Reader) error) error {
	resp, err := d.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode < http.StatusMultipleChoices {
		err = read(http.MaxBytesReader(nil, resp.Body, maxReplyBytes))
	} else {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status stands even if the body is cut
		err = providerFailure(resp.StatusCode, string(body))
	}
	if err == nil {
		return nil
	}
	f := asFailure(err)
	f.retryAfter = retryAfter(resp.Header)
	return f
}

// watchdog cancels a request whose body stays silent for too long.
type watchdog struct {
	body   io.Reader
	cancel func()
	limit  time.Duration
	timer  *time.Timer // nil until allow is called
	ending bool
}

// allow sets the time until the request is cancelled. Bytes renew the first allowance only, so
// that keep-alives after the answer cannot hold it back.
func (w *watchdog) allow(limit time.Duration) {
	w.limit, w.ending = limit, w.body != nil
	w.stop()
	w.timer = time.AfterFunc(limit, w.cancel)
}

func (w *watchdog) Read(p []byte) (int, error) {
	if w.timer != nil && !w.ending {
		w.timer.Reset(w.limit)
	}
	return w.body.Read(p)
}

func (w *watchdog) stop() {
	if w.timer != nil {
		w.timer.Stop()
	}
}
