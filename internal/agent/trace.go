package agent

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"
)

var traceParentPattern = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// traceParent continues the caller's trace, or starts one.
func traceParent(header nats.Header) string {
	for name, values := range header { // NATS headers keep their letter case
		if strings.EqualFold(name, "traceparent") && traceParentPattern.MatchString(values[0]) {
			return values[0]
		}
	}
	return fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64())
}
