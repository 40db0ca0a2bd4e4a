package store

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// Sessions of one turn get a small cache of their own. Many never have a second, and would
// push out those that do and give the collector more to scan.
const cacheBytes, newcomerBytes = 16 << 20, 2 << 20

// cache holds the states used most recently, up to a total size.
type cache struct {
	mu    sync.Mutex
	room  int
	items *simplelru.LRU[wire.Session, cached]
}

type cached struct {
	state *session.State
	size  int
}

func newCache(room int) *cache {
	c := &cache{room: room}
	// NewLRU fails only for a count below 1.
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ wire.Session, gone cached) { c.room += gone.size })
	return c
}

func (c *cache) get(s wire.Session) *session.State {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, _ := c.items.Get(s)
	return item.state
}

func (c *cache) put(s wire.Session, state *session.State) {
	item := cached{state, sizeOf(state)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(s)
	c.items.Add(s, item)
	for c.room -= item.size; c.room < 0; {
		c.items.RemoveOldest()
	}
}

func (c *cache) remove(s wire.Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(s)
}

// sizeOf estimates a state's memory from its texts and a flat rate for each structure.
func sizeOf(s *session.State) int {
	size := 700 + 16*len(s.Recent) + len(s.Summary)
	for _, value := range s.Values {
		size += len(value)
	}
	for i := range s.History {
		size += sizeOfTurn(&s.History[i])
	}
	for i := range s.Queue {
		size += 400 + s.Queue[i].Size()
	}
	if s.Turn != nil {
		size += 400 + s.Turn.Size() + sizeOfTurn(&s.Turn.Past)
	}
	for _, c := range s.Calls {
		if size += 500 + len(c.Arguments) + len(c.Injected); c.Outcome != nil {
			size += len(c.Outcome.Data) + len(c.Outcome.Preview)
		}
	}
	return size
}

func sizeOfTurn(p *session.Past) int {
	size := 100
	for i := range p.Messages {
		m := &p.Messages[i]
		size += 120 + len(m.Text)
		for j := range m.Calls {
			size += 150 + len(m.Calls[j].Arguments) + len(m.Calls[j].Extra)
		}
		if m.Echo != nil {
			for _, field := range m.Echo.Fields {
				size += len(field)
			}
		}
	}
	return size
}
