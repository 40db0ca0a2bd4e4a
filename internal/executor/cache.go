package executor

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxCacheBytes = 64 << 20
	// entryBytes is roughly what an entry costs beside its result.
	entryBytes = 512
)

// cache holds the results of skills with cache_seconds, dropping the least recently used.
type cache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, *cached]
	bytes   int
	// erased is when a session was last erased. A call from before then may be that session's.
	erased time.Time
}

type cached struct {
	result  skill.Result
	session wire.Session
	expires time.Time
	bytes   int
}

// cacheKey covers all that the call is given, or is empty if the skill has no cache.
func (j *job) cacheKey() string {
	if j.skill.Cache == 0 {
		return ""
	}
	session := ""
	if j.service.perSession {
		session = j.Session.ID
	}
	return digest(wire.JSON([]any{j.service.serial, j.Session.App, session, j.User, j.call.Arguments, j.Values, j.Injected, j.History, j.Summary}))
}

func newCache() *cache {
	c := &cache{}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *cached) { c.bytes -= e.bytes }) // fails only for a size under 1
	return c
}

func (c *cache) get(key string) (skill.Result, bool) {
	if key == "" {
		return skill.Result{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries.Get(key); ok && time.Now().Before(e.expires) {
		return e.result, true
	}
	c.entries.Remove(key)
	return skill.Result{}, false
}

// put stores the result of a call that began at asked.
func (c *cache) put(key string, s wire.Session, result skill.Result, asked time.Time, life time.Duration) {
	e := &cached{result, s, time.Now().Add(life), entryBytes + cap(result.Data) + len(result.Summary)}
	for name, value := range result.NextContext {
		e.bytes += len(name) + cap(value)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.erased.After(asked) {
		return
	}
	c.entries.Remove(key)
	c.entries.Add(key, e)
	for c.bytes += e.bytes; c.bytes > maxCacheBytes; {
		c.entries.RemoveOldest()
	}
}

// erase drops what a session's calls put in.
func (c *cache) erase(signal bus.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erased = time.Now()
	for _, key := range c.entries.Keys() {
		if e, _ := c.entries.Peek(key); e.session == signal.Session {
			c.entries.Remove(key)
		}
	}
}
