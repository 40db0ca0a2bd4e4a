// Package rollouttest helps to test reports, which fill in their own time.
package rollouttest

import (
	"fmt"

	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

// Until reads something that announces no changes, such as a report, until it holds.
func Until[T any](b *testbed.Bed, read func() (T, error), holds func(T) bool) (value T) {
	b.T.Helper()
	b.Until(func() (err error) {
		value, err = read()
		if b.Must(err); !holds(value) {
			return fmt.Errorf("gave up waiting at %.2000s", wire.JSON(value))
		}
		return nil
	})
	return value
}
