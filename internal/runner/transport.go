package runner

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

const maxRedirects = 5

var (
	// pooledClient makes calls that may repeat. Its pool holds a whole skill's default concurrency.
	pooledClient = &http.Client{Transport: newTransport(), CheckRedirect: followWithinOrigin}

	// onceClient makes calls that must not repeat, each on a new connection. When a reused one
	// dies, Go either sends the request again or cannot tell whether it arrived.
	onceClient = func() *http.Client {
		t := newTransport()
		t.DisableKeepAlives = true
		t.ForceAttemptHTTP2 = false // HTTP/2 has resends of its own
		return &http.Client{Transport: t, CheckRedirect: neverFollow}
	}()
)

func (s *setup) httpClient() *http.Client {
	if s.mustNotRepeat() {
		return onceClient
	}
	return pooledClient
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConns:        4096,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     50 * time.Second, // under the minute after which load balancers hang up
	}
}

func neverFollow(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// followWithinOrigin refuses a redirect that would take the manifest's headers to another host,
// or drop the arguments by turning the request into a GET.
func followWithinOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	sameOrigin := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	sameRequest := next.Method == first.Method || next.Response.StatusCode == http.StatusSeeOther
	if !sameOrigin || !sameRequest || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// watchConnection returns a flag that is set once a request under ctx has a connection.
// Until then, nothing of the request has left the worker.
func watchConnection(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}), connected
}
