package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// arrange orders the versions and shares the traffic out among them.
func (s *Skill) arrange() {
	slices.SortFunc(s.Versions, func(a, b *Version) int { return b.order.Compare(a.order) })
	s.Disabled = s.Rollout.Disabled
	for _, v := range s.Versions {
		v.settle(s.Rollout.Versions[v.Version], s.Disabled)
	}
	for _, v := range s.Versions {
		if v.Stage == skill.StageLive && !v.Canary && (s.Stable == nil || len(s.Stable.Workers) == 0 && len(v.Workers) > 0) {
			s.Stable = v
		}
	}
	left := 100.0
	for _, v := range s.Versions {
		if v == s.Stable {
			break // a canary that a higher version has overtaken gets nothing
		}
		// A canary's sessions wait for its workers only if there is nowhere else to go.
		if v.Canary && v.share > 0 && (len(v.Workers) > 0 || s.Stable == nil) {
			v.Traffic = min(v.share, left)
			left -= v.Traffic
			s.Canaries = append(s.Canaries, v)
			s.Split += fmt.Sprintf(" %s=%g", v.Version, v.Traffic)
		}
	}
	if s.Stable != nil {
		s.Stable.Traffic = left
		s.Split += " " + s.Stable.Version
	}
}

// InSplit reports whether a version was a canary in a skill's Split.
func InSplit(split, version string) bool { return strings.Contains(split, " "+version+"=") }

// settle takes the version's stage and share from its manifest and the operator's override.
func (v *Version) settle(o Override, disabled bool) {
	v.Stage, v.share = cmp.Or(o.Stage, v.Manifest.Stage, skill.StageLive), 100
	if o.Traffic != nil {
		v.share = *o.Traffic
	} else if v.TrafficRatio != nil {
		v.share = *v.TrafficRatio * 100
	}
	v.Sample, v.RolledBack = *cmp.Or(v.Shadow.SampleRatio, new(1.0)), o.RolledBack
	if o.Sample != nil {
		v.Sample = *o.Sample / 100
	}
	if disabled || o.Disabled {
		v.Stage = skill.StageDisabled
	}
	v.Canary = v.Stage == skill.StageLive && v.share < 100
}

// Barred reports whether the version may not start even the calls that are queued for it.
func (v *Version) Barred() bool {
	return v.Stage == skill.StageDisabled || v.RolledBack || v.Stage == skill.StageShadow && v.Effectful()
}

// Route returns the version that serves a session's calls, or nil if none may.
// A session stays on a canary for as long as the canary's share does not shrink.
func (s *Skill) Route(session wire.Session) *Version {
	if s == nil {
		return nil
	}
	if len(s.Canaries) > 0 {
		place := 100 * Lot(s.Name, session.String())
		for _, v := range s.Canaries {
			if place -= v.Traffic; place < 0 {
				return v
			}
		}
	}
	return s.Stable
}

// Lot draws a number in [0, 1) that depends only on its keys, so that every worker draws the same.
func Lot(keys ...string) float64 {
	sum := sha256.Sum256(wire.JSON(keys))
	return float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// Foremost is the version that stands for the skill where no session is known:
// the stable one, or with none the highest canary. It is nil if no session may call the skill.
func (s *Skill) Foremost() *Version {
	if s.Stable == nil && len(s.Canaries) > 0 {
		return s.Canaries[0]
	}
	return s.Stable
}
