package cli

import (
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/launch"
)

func TestSkillsListOnAnEmptyServer(t *testing.T) {
	var out strings.Builder
	args := []string{"skills", "list", "--json", "--nats-url", bustest.Server(t)}
	if status := Program().Run(t.Context(), args, &launch.Console{Out: &out, Err: &out}); status != 0 || out.String() != "[]\n" {
		t.Fatalf("status %d, output %q", status, out.String())
	}
}
