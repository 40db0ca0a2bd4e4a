package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/skill"
)

// edit is a change being made to one version's override. Its methods are all that can happen to a version.
type edit struct {
	// skill and version are as they stand before the change.
	skill   *catalog.Skill
	version *catalog.Version
	next    *catalog.Rollout
	catalog.Override
	actions []string
}

func (e *edit) did(format string, args ...any) {
	e.actions = append(e.actions, fmt.Sprintf(format, args...))
}

// restart begins a new trial, so that what the version did before is not held against it.
func (e *edit) restart(stage skill.Stage, traffic *float64) {
	e.Override = catalog.Override{Stage: stage, Traffic: traffic, Sample: e.Sample, Trial: e.next.Revision}
}

func (e *edit) stage(stage skill.Stage) error {
	switch {
	case stage == skill.StageDisabled:
		return e.disable(true)
	case stage == skill.StageLive && e.RolledBack:
		return refuse("%s was rolled back; give it traffic, or promote it", e.ref())
	case stage == cmp.Or(e.Stage, e.version.Manifest.Stage, skill.StageLive):
		e.Stage, e.Disabled = stage, false
	default:
		e.restart(stage, nil)
	}
	e.did("stage %s", stage)
	return e.enabled()
}

func (e *edit) share(percent float64) error {
	if percent == 100 {
		return e.promote()
	}
	if stable := e.skill.Stable; stable != nil && percent > 0 && slices.Contains(e.higher(), stable) {
		return refuse("%s is below the stable version %s, so it cannot be a canary; roll that back, or promote this", e.ref(), stable.Version)
	}
	e.restart(skill.StageLive, &percent)
	e.did("traffic %g%%", percent)
	return e.enabled()
}

// automate starts at the first step, or where a canary already is.
func (e *edit) automate(auto catalog.Auto) error {
	first := steps[0]
	if e.version.Canary {
		first = max(first, e.version.Traffic)
	}
	if e.version == e.skill.Stable && !e.hasSuccessor() {
		return refuse("%s has all the traffic, and no other live version has a worker to take the rest", e.ref())
	}
	auto.StepTime, auto.StepCalls = cmp.Or(auto.StepTime, skill.Seconds(DefaultStepTime.Seconds())), cmp.Or(auto.StepCalls, DefaultStepCalls)
	e.did("auto")
	err := e.share(first)
	e.beginStep(auto)
	return err
}

func (e *edit) beginStep(auto catalog.Auto) {
	auto.Since, auto.Revision = time.Now().UTC(), e.next.Revision
	e.Auto = &auto
}

// stepUp keeps the trial going, so that evidence adds up over the steps.
func (e *edit) stepUp() error {
	e.Traffic = &steps[slices.IndexFunc(steps, func(step float64) bool { return step > *e.Traffic })]
	e.did("traffic %g%%", *e.Traffic)
	if e.beginStep(*e.Auto); *e.Traffic == 100 {
		e.Auto = nil
	}
	return nil
}

func (e *edit) promote() error {
	if e.version == nil {
		return refuse("%s has no canary or shadow; name the version to promote", e.skill.Name)
	}
	e.restart(skill.StageLive, new(100.0))
	e.did("promote")
	for _, v := range e.higher() { // or they would keep the traffic
		o := e.next.Versions[v.Version]
		if v.Stage == skill.StageLive && !v.RolledBack {
			if len(e.version.Workers) == 0 && len(v.Workers) > 0 {
				return refuse("%s has no worker to take over from %s; start one first", e.ref(), v.Version)
			}
			o.Traffic, o.RolledBack, o.Auto = new(0.0), true, nil
			e.next.Versions[v.Version] = o
			e.did("rollback of %s", v.Version)
		}
	}
	return e.enabled()
}

func (e *edit) rollBack() error {
	switch v := e.version; {
	case v == nil:
		return refuse("%s has nothing live, or was rolled back already; to go further back, name the version", e.skill.Name)
	case v == e.skill.Stable && !e.hasSuccessor():
		return refuse("no other live version has a worker to take over from %s; start one, or disable the skill", e.ref())
	}
	e.Traffic, e.RolledBack, e.Auto = new(0.0), true, nil
	e.did("rollback")
	return nil
}

func (e *edit) disable(off bool) error {
	if off {
		e.did("disable")
	} else {
		e.did("enable")
	}
	if e.version == nil {
		if e.next.Disabled = off; !off && !e.skill.Disabled && e.skill.Foremost() == nil {
			return refuse("%s is not disabled as a whole; name the version to enable", e.skill.Name)
		}
		return nil
	}
	if e.Disabled = off; off {
		return nil
	}
	if cmp.Or(e.Stage, e.version.Manifest.Stage) == skill.StageDisabled {
		e.Stage = skill.StageLive
	}
	e.Trial = e.next.Revision // the calls that it refused meanwhile say nothing of it
	return e.enabled()
}

func (e *edit) retire() error {
	e.Disabled = e.Disabled || e.version.Barred() && !e.skill.Disabled && !e.RolledBack // what could not run still cannot
	e.Stage, e.Auto = catalog.StageRetired, nil
	e.did("retire")
	return nil
}

// enabled refuses a change that would seem to work and do nothing.
func (e *edit) enabled() error {
	if e.skill.Disabled {
		return refuse("the whole of %s is disabled; enable it first", e.skill.Name)
	}
	return nil
}

func (e *edit) higher() []*catalog.Version {
	return e.skill.Versions[:slices.Index(e.skill.Versions, e.version)]
}

// hasSuccessor reports whether another version would serve at least as well if this one did not.
func (e *edit) hasSuccessor() bool {
	return slices.ContainsFunc(e.skill.Versions, func(v *catalog.Version) bool {
		return v != e.version && v.Stage == skill.StageLive && !v.Canary && (len(v.Workers) > 0 || len(e.version.Workers) == 0)
	})
}

func (e *edit) ref() string { return catalog.Ref(e.skill.Name, e.version.Version) }
