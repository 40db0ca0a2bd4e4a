package catalog_test

import (
	"fmt"
	"testing"

	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func open(t *testing.T, manifests ...skill.Manifest) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Open(t.Context(), bustest.Connect(t, bustest.Server(t)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	for _, m := range manifests {
		m.Name = "lookup"
		if err := c.Register(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}
	await(t, c, func(v *catalog.View) bool {
		return v.Skill("lookup") != nil && len(v.Skill("lookup").Versions) == len(manifests)
	})
	return c
}

func await(t *testing.T, c *catalog.Catalog, holds func(*catalog.View) bool) *catalog.Skill {
	t.Helper()
	v, err := c.Await(t.Context(), holds)
	if err != nil {
		t.Fatal(err)
	}
	return v.Skill("lookup")
}

func workers(n int) func(*catalog.View) bool {
	return func(v *catalog.View) bool { return len(v.Workers) == n }
}

func TestTheHighestLiveVersionWithAWorkerServes(t *testing.T) {
	c := open(t, skill.Manifest{Version: "1.9.0"}, skill.Manifest{Version: "1.10.0"},
		skill.Manifest{Version: "2.0.0", Stage: skill.StageShadow})
	serving := func(n int) string { return await(t, c, workers(n)).Route(wire.Session{}).Version }
	if got := serving(0); got != "1.10.0" {
		t.Errorf("with no workers, calls wait for %s", got)
	}
	worker := c.Appear(catalog.Presence{Serves: []string{"lookup@1.9.0", "lookup@2.0.0"}})
	if got := serving(1); got != "1.9.0" {
		t.Errorf("with a worker for 1.9.0, calls go to %s", got)
	}
	worker.Stop()
	if got := serving(0); got != "1.10.0" {
		t.Errorf("after the worker left, calls wait for %s", got)
	}
}

func TestACanaryGetsItsShareEvenWithNoStableWorker(t *testing.T) {
	c := open(t, skill.Manifest{Version: "1.0.0"}, skill.Manifest{Version: "1.1.0", TrafficRatio: new(0.3)})
	defer c.Appear(catalog.Presence{Serves: []string{"lookup@1.1.0"}}).Stop()
	lookup, canary := await(t, c, workers(1)), 0
	for i := range 10_000 {
		if lookup.Route(wire.Session{App: "a", ID: fmt.Sprint(i)}).Canary {
			canary++
		}
	}
	if canary < 2850 || canary > 3150 || lookup.Stable.Traffic != 70 {
		t.Errorf("the canary got %d of 10,000 sessions, and the stable version %v%%", canary, lookup.Stable.Traffic)
	}
}

func TestHowASkillRunsStaysOutOfTheCatalog(t *testing.T) {
	c := open(t, skill.Manifest{Version: "1.0.0", Run: skill.Run{HTTP: &skill.HTTP{URL: "https://example.com/?key=secret"}}})
	if run := c.View().Version("lookup", "1.0.0").Run; run.HTTP != nil {
		t.Errorf("the catalog holds %+v", run.HTTP)
	}
}
