package cli

import (
	"context"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/doctor"
	"github.com/skillbus/skillbus/internal/testbed"
)

func TestDoctorExitsWithItsVerdict(t *testing.T) {
	for _, name := range []string{"LLM_BASE_URL", "LLM_MODEL", "LLM_API_KEY", "SKILLBUS_CONFIG"} {
		t.Setenv(name, "")
	}
	b := bed{testbed.New(t), t}
	b.run("doctor", "--redis-url", b.RedisURL).exits(1, "fail  streams", "Fix: Start or restart an agent worker")
	b.Deploy("", b.Skill("echo", "", nil))
	b.Must(poll(b.Ctx, func(context.Context) (bool, error) { return len(b.Catalog.View().Agents) > 0, nil }))
	findings := decode[[]doctor.Finding](t, b.run("doctor", "--json", "--redis-url", b.RedisURL).exits(0))
	if f := findings[0]; f.Check != "nats" || f.Status != doctor.OK || !strings.Contains(f.Detail, "version") {
		t.Errorf("the first finding is %q", f)
	}
}
