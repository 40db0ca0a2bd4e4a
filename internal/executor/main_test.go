package executor

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/skillbus/skillbus/internal/bus"
)

// With these set, the test binary is a worker that runs until its input closes.
const (
	childNATS   = "TEST_WORKER_NATS"
	childSkills = "TEST_WORKER_SKILLS"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(childNATS); url != "" {
		ctx, stop := context.WithCancel(context.Background())
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
		fmt.Println(Run(ctx, bus.Options{URL: url}, Options{Sources: Sources{Paths: []string{os.Getenv(childSkills)}}}))
		return
	}
	_ = flag.Set("test.parallel", "12") // the slow tests wait for heartbeats to expire, and use no CPU
	m.Run()
}
