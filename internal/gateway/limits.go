package gateway

import (
	"net/http"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// burstSeconds is how many seconds' worth of requests a caller may send at once.
	burstSeconds = 10
	// maxAccounts bounds memory. A caller who is forgotten starts afresh.
	maxAccounts = 100_000
)

// limits keeps each caller to their own rate and number of open requests.
type limits struct {
	accounts *lru.Cache[accountID, *account]
}

type accountID struct {
	kind        kind
	app, person string
}

type account struct {
	rate *rate.Limiter
	open atomic.Int64
}

func newLimits() *limits {
	accounts, _ := lru.New[accountID, *account](maxAccounts) // fails only for a size below 1
	return &limits{accounts}
}

func (l *limits) account(c *caller) *account {
	id := accountID{c.kind, c.app, c.person.Key()}
	if a, ok := l.accounts.Get(id); ok {
		return a
	}
	perSecond := c.limits.RequestsPerSecond
	a := &account{rate: rate.NewLimiter(rate.Limit(perSecond), max(int(perSecond*burstSeconds), 1))}
	if earlier, ok, _ := l.accounts.PeekOrAdd(id, a); ok {
		return earlier
	}
	return a
}

func (l *limits) enter(c *caller) (leave func(), err error) {
	a := l.account(c)
	if !a.rate.Allow() {
		return nil, refuse(http.StatusTooManyRequests, "rate_limited", "the limit is %g requests a second", c.limits.RequestsPerSecond)
	}
	if a.open.Add(1) > c.limits.OpenRequests {
		a.open.Add(-1)
		return nil, refuse(http.StatusTooManyRequests, "rate_limited", "the limit is %d open requests and streams", c.limits.OpenRequests)
	}
	return func() { a.open.Add(-1) }, nil
}
