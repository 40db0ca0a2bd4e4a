// Package rollout decides which versions of a skill get its traffic: by an operator's hand, or by
// the controller that rolls a failing canary back and steps a healthy one up.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/skill"
)

// Operator changes rollouts. Each method returns the change as the skill's history has it.
// A skill or version that does not exist gives [catalog.ErrUnknown], and an order that cannot be followed [ErrRefused].
type Operator struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
}

// ErrRefused means that an order makes no sense, or none for the skill as it stands.
var ErrRefused = errors.New("nothing was changed")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrRefused)
}

// Order names what to change, and says who wants it and why.
type Order struct {
	Skill string `json:"skill"`
	// Version may be empty, except for Set and Retire.
	Version string `json:"version,omitempty"`
	By      string `json:"by"`
	Reason  string `json:"reason,omitempty"`
}

// Setting is what Set changes. It has one of Stage, Traffic and Auto, or Sample with or without Stage.
type Setting struct {
	Stage skill.Stage `json:"stage,omitempty"`
	// Traffic is the percentage of sessions for a canary.
	Traffic *float64 `json:"traffic,omitempty"`
	// Auto steps the traffic up while the version is healthy. Its zero fields take the defaults.
	Auto *catalog.Auto `json:"auto,omitempty"`
	// Sample is the percentage of turns or calls to shadow.
	Sample *float64 `json:"sample,omitempty"`
}

// The defaults of an automatic rollout.
const (
	DefaultStepTime  = 5 * time.Minute
	DefaultStepCalls = 50
)

// steps are the shares of an automatic rollout, in percent.
var steps = []float64{1, 10, 50, 100}

func (s Setting) check() error {
	for name, share := range map[string]*float64{"traffic": s.Traffic, "sample": s.Sample} {
		if share != nil && !(*share >= 0 && *share <= 100) { // written so to refuse NaN
			return refuse("%s is %v; want a percentage from 0 to 100", name, *share)
		}
	}
	sharing := s.Traffic != nil || s.Auto != nil
	switch {
	case s == Setting{}:
		return refuse("give a stage, traffic, auto or sample")
	case s.Traffic != nil && s.Auto != nil, sharing && (s.Sample != nil || s.Stage != "" && s.Stage != skill.StageLive):
		return refuse("traffic and auto each make a version live, and go with no other setting")
	case s.Auto != nil && (s.Auto.StepTime < 0 || s.Auto.StepCalls < 0):
		return refuse("a step's time and calls cannot be negative")
	case s.Stage != "" && s.Stage != skill.StageLive && s.Stage != skill.StageShadow && s.Stage != skill.StageDisabled:
		return refuse("the stage is %.40q; want live, shadow or disabled", s.Stage)
	}
	return nil
}

// Set overrides a version's stage, traffic or sample.
func (op Operator) Set(ctx context.Context, o Order, s Setting) (catalog.Change, error) {
	if err := s.check(); err != nil {
		return catalog.Change{}, err
	}
	return op.amend(ctx, o, nil, func(e *edit) (err error) {
		switch {
		case s.Auto != nil:
			err = e.automate(*s.Auto)
		case s.Traffic != nil:
			err = e.share(*s.Traffic)
		case s.Stage != "":
			err = e.stage(s.Stage)
		}
		if s.Sample != nil {
			e.Sample = s.Sample
			e.did("sample %g%%", *s.Sample)
		}
		return err
	})
}

// Promote gives a version all the traffic. With none named it takes the canary, or else the shadow.
func (op Operator) Promote(ctx context.Context, o Order) (catalog.Change, error) {
	return op.amend(ctx, o, candidate, (*edit).promote)
}

func candidate(s *catalog.Skill) *catalog.Version {
	for _, wanted := range []func(*catalog.Version) bool{
		func(v *catalog.Version) bool { return v.Canary && v.Traffic > 0 },
		func(v *catalog.Version) bool { return v.Stage == skill.StageShadow },
	} {
		for _, v := range s.Versions {
			if wanted(v) {
				return v
			}
		}
	}
	return nil
}

// Rollback puts a version at 0% until it is rolled out again. With none named it takes the
// canary, or else the stable version.
func (op Operator) Rollback(ctx context.Context, o Order) (catalog.Change, error) {
	return op.amend(ctx, o, suspect, (*edit).rollBack)
}

// suspect is the canary, even one that has lost its workers. Only where no rollback came first is
// it the stable version: a second rollback, or one just after the controller's, must not take that too.
func suspect(s *catalog.Skill) *catalog.Version {
	rolledBack := false
	for _, v := range s.Versions {
		if v.Stage == skill.StageLive && !v.RolledBack && (v.Canary || v == s.Stable && !rolledBack) {
			return v
		}
		if rolledBack = rolledBack || v.RolledBack; v == s.Stable {
			break
		}
	}
	return nil
}

// Disable switches off a version, or with none named the whole skill. Calls that have not started do not run.
func (op Operator) Disable(ctx context.Context, o Order) (catalog.Change, error) {
	return op.amend(ctx, o, wholeSkill, func(e *edit) error { return e.disable(true) })
}

// Enable undoes Disable.
func (op Operator) Enable(ctx context.Context, o Order) (catalog.Change, error) {
	return op.amend(ctx, o, wholeSkill, func(e *edit) error { return e.disable(false) })
}

func wholeSkill(*catalog.Skill) *catalog.Version { return nil }

// History returns a skill's latest changes, oldest first. It outlasts the skill.
func (op Operator) History(name string) ([]catalog.Change, error) {
	if r := op.Catalog.Rollout(name); r != nil {
		return r.History, nil
	}
	_, err := op.Catalog.View().Find(name)
	return []catalog.Change{}, err
}

const maxNoteBytes = 500

// amend applies one order. choose picks the version of an order that names none; if it is nil, one must be named.
func (op Operator) amend(ctx context.Context, o Order, choose func(*catalog.Skill) *catalog.Version, apply func(*edit) error) (catalog.Change, error) {
	if len(o.By) > maxNoteBytes || len(o.Reason) > maxNoteBytes {
		return catalog.Change{}, refuse("by and reason may each have %d bytes", maxNoteBytes)
	}
	return op.Catalog.Amend(ctx, o.Skill, func(s *catalog.Skill, next *catalog.Rollout) (_ catalog.Change, err error) {
		e := &edit{skill: s, next: next}
		if o.Version == "" && choose != nil {
			e.version = choose(s)
		} else if e.version, err = s.Find(o.Version); err != nil {
			return catalog.Change{}, err
		}
		change := catalog.Change{By: cmp.Or(o.By, "unknown"), Reason: o.Reason}
		if e.version != nil {
			change.Version, e.Override = e.version.Version, next.Versions[e.version.Version]
		}
		if err = apply(e); e.version != nil {
			next.Versions[change.Version] = e.Override
		}
		change.Action = strings.Join(e.actions, ", ")
		return change, err
	})
}
