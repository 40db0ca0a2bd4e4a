package doctor

import (
	"context"
	"maps"
	"slices"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/telemetry"
)

// backlog is how many waiting messages are more than a busy moment.
const backlog = 100

func checkFleet(ctx context.Context, b *bus.Bus) []Finding {
	skills, err := catalog.Open(ctx, b)
	if err != nil {
		return []Finding{found(Fail, "catalog", "%v", err).fix(natsFix)}
	}
	defer skills.Close()
	view := skills.View()
	queues, err := telemetry.Queues(ctx, b, view)
	if err != nil {
		return []Finding{found(Fail, "queues", "%v", err).fix(natsFix)}
	}
	pending := map[string]int{}
	for _, q := range queues {
		if q.Skill != "" {
			q.Name = catalog.Ref(q.Skill, q.Version)
		}
		pending[q.Name] = q.Pending
	}
	findings := []Finding{checkAgents(len(view.Agents), pending["inbox"])}
	if intake, err := b.Intake(ctx); err == nil && intake.Refusal != "" {
		findings = append(findings, found(Fail, "storage", "%s", intake.Refusal).fix(
			"Raise that limit in NATS, or free room with retention_days or `skillbus sessions erase`."))
	}
	return append(findings, checkSkills(view, pending)...)
}

func checkAgents(alive, pending int) Finding {
	switch {
	case alive == 0:
		return found(Fail, "agent workers", "none is alive; messages waiting: %d", pending).fix(
			"Start `agent-worker`. If one runs, its log or its /readyz says what it lacks.")
	case pending >= backlog:
		return found(Warn, "agent workers", "%d alive; messages waiting: %d", alive, pending).fix(
			"Start more agent workers or raise their --concurrency, unless a slow model is what holds them.")
	}
	return found(OK, "agent workers", "%d alive", alive)
}

func checkSkills(view *catalog.View, pending map[string]int) (findings []Finding) {
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			findings = append(findings, checkSkill(view, s, v, pending[catalog.Ref(v.Name, v.Version)])...)
		}
	}
	unserved := map[string]bool{}
	for _, w := range view.Workers {
		for _, ref := range w.Broken {
			if !slices.Contains(w.Serves, ref) {
				unserved[ref] = true
			}
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(unserved)) {
		findings = append(findings, found(Fail, "skill "+ref, "a worker holds it back, as a skill that it needs is missing or does not fit").fix(
			"That worker's log names the skill, at \"a skill is not served until this changes\". Start a worker for it."))
	}
	switch {
	case findings != nil:
		return findings
	case len(view.Skills) == 0:
		return []Finding{found(Warn, "skills", "none is registered").fix("Start `skill-worker --skills FOLDER`.")}
	}
	return []Finding{found(OK, "skills", "%d in the catalog, and none is in trouble", len(view.Skills))}
}

func checkSkill(view *catalog.View, s *catalog.Skill, v *catalog.Version, pending int) (findings []Finding) {
	name, workers, open := "skill "+catalog.Ref(v.Name, v.Version), len(v.Workers), len(v.Workers)-len(v.Healthy)
	// Trouble fails the check only if sessions meet it.
	inUse, gravity := !s.Disabled && (v.Traffic > 0 || v == s.Stable), Warn
	if inUse {
		gravity = Fail
	}
	const start = "Start `skill-worker --skills FOLDER` with this version"
	switch {
	case workers == 0 && pending > 0:
		findings = append(findings, found(Fail, name, "it has no worker; calls waiting: %d", pending).fix(start+"; the calls then run."))
	case workers == 0 && inUse:
		findings = append(findings, found(Warn, name, "it has no worker, so its calls will wait").fix(
			start+", unless an autoscaler does. If it is gone for good, run `skillbus skills retire %s %s`.", v.Name, v.Version))
	case open > 0:
		if open < workers {
			gravity = Warn
		}
		findings = append(findings, found(gravity, name, "it keeps failing: its breaker is open on %d of %d workers", open, workers).fix(
			"Mend what it calls; its worker's log has the cause. The breaker closes by itself once a call succeeds."))
	case pending >= backlog:
		findings = append(findings, found(Warn, name, "its workers are behind; calls waiting: %d", pending).fix(
			"Start more workers for it, or raise its concurrency."))
	}
	for _, needed := range manifest.Uses(v.Manifest) {
		if other := view.Skill(needed); inUse && (other == nil || other.Disabled) {
			findings = append(findings, found(Fail, name, "it needs the skill %s, which is missing or switched off", needed).fix(
				"Start a worker for %s, or run `skillbus skills enable %[1]s`.", needed))
		}
	}
	return findings
}
