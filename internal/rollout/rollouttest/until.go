// Package rollouttest helps to test reports, which fill in their own time.
package rollouttest

import (
	"time"

	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

// Until reads something that announces no changes, such as a report, until it holds.
func Until[T any](b *testbed.Bed, read func() (T, error), holds func(T) bool) T {
	b.T.Helper()
	for {
		value, err := read()
		b.Must(err)
		if holds(value) {
			return value
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-b.Ctx.Done():
			b.T.Fatalf("gave up waiting at %.2000s", wire.JSON(value))
		}
	}
}
