package main

import (
	"context"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/alecthomas/kong"
)

func TestStandardTurn(t *testing.T) {
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is not on PATH")
	}
	b := &bench{Warmup: 100 * time.Millisecond, Duration: time.Second, bin: t.TempDir()}
	if err := build(t.Context(), b.bin); err != nil {
		t.Fatal(err)
	}
	b.onSkillbus(t.Context(), "table", "row", layout{}, func(ctx context.Context, s *skillbus) error {
		s.measure(ctx, s.name, load{work: s.standard, callers: 4, sessionTurns: 3})
		return nil
	})
	if b.report.err() != nil || !(b.report.value("table", "row", throughput) > 0) {
		t.Fatalf("no turns were measured:\n%s", b.report.markdown())
	}
}

func TestWithNoArgumentsItRunsPeersAndTargets(t *testing.T) {
	var b bench
	parser, err := kong.New(&b)
	if err == nil {
		_, err = parser.Parse(nil)
	}
	if err != nil || !slices.Equal(b.Scenarios, []string{"peers", "targets"}) {
		t.Errorf("got %v, %v", b.Scenarios, err)
	}
}
