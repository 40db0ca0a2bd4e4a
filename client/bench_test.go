package client_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
)

// BenchmarkWatchers times one turn in each of 5,000 sessions, all asked at once and each watched.
func BenchmarkWatchers(b *testing.B) {
	const sessions = 5000
	bed := testbed.New(b)
	bed.Agent("")
	var seen sync.WaitGroup
	for i := range sessions {
		go func() {
			for e, err := range bed.Session(fmt.Sprint("s", i)).Watch(bed.Ctx, 0) {
				if err == nil && e.Type == event.Reply {
					seen.Done()
				}
			}
		}()
	}
	for b.Loop() {
		seen.Add(sessions)
		for i := range sessions {
			seen.Go(func() {
				if reply, err := bed.Session(fmt.Sprint("s", i)).Ask(bed.Ctx, event.Request{Message: "hi"}); err != nil || reply.Status != event.OK {
					b.Errorf("got %+v, %v", reply, err)
				}
			})
		}
		seen.Wait()
	}
}
