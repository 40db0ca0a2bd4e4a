package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxReplyBytes = 64 << 20 // a stream spends some 300 bytes on each token
	maxErrorBytes = 64 << 10
	maxIdleConns  = 8192

	usageGrace = 2 * time.Second        // for the usage chunk, once the answer is whole
	drainGrace = 100 * time.Millisecond // for the body's end, which frees the connection for reuse
)

// exchange carries a chat request past go-openai to the doer, and the reply back.
type exchange struct {
	request []byte
	reply   reply
}

type exchangeKey struct{}

// doer sits under go-openai, which supplies the URL and credentials. It writes and reads chat
// bodies itself, because go-openai's structs are slow, lose fields and refuse common replies.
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
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second}, // finds a dead shared connection
			MaxIdleConnsPerHost: maxIdleConns,
			ReadBufferSize:      1 << 10, // each waiting turn holds one, and a larger body passes it by
			IdleConnTimeout:     90 * time.Second,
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

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// Do implements openai.HTTPDoer.
func (d *doer) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), d.timeout)
	defer cancel()
	req = req.WithContext(ctx)
	maps.Copy(req.Header, d.headers)

	var err error
	body := "{}" // all that go-openai sees of a chat reply
	if x, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		err = d.chat(req, x, cancel)
	} else {
		body, err = d.passThrough(req)
	}
	switch {
	case err == nil:
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	case ctx.Err() == context.DeadlineExceeded:
		return nil, &failure{kind: outage, what: fmt.Sprintf("no whole answer within %v (timeout_seconds)", d.timeout)}
	case ctx.Err() != nil:
		return nil, &failure{kind: outage, what: fmt.Sprintf("silent for %v (idle_timeout_seconds)", d.idle)}
	}
	return nil, err
}

func (d *doer) chat(req *http.Request, x *exchange, cancel func()) error {
	req.ContentLength = int64(len(x.request))
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.request)), nil }
	req.Body, _ = req.GetBody()

	watch := watchdog{limit: d.timeout, cancel: cancel}
	defer watch.stop()
	if x.reply.typist != nil {
		req.Header.Set("Accept", "text/event-stream")
		watch.allow(d.idle)
	}
	return d.send(req, func(body io.Reader) error {
		watch.body = body
		return x.reply.read(&watch, watch.allow)
	})
}

func (d *doer) passThrough(req *http.Request) (text string, err error) {
	err = d.send(req, func(body io.Reader) error {
		all, err := io.ReadAll(body)
		if err == nil {
			text = string(all)
			err = checkBody(text)
		}
		return err
	})
	return text, err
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
