package inspect

import (
	"context"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/skill"
)

// Skill is one version of a skill.
type Skill struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Stage   skill.Stage `json:"stage"`
	// Traffic is the percentage of sessions that the version serves.
	Traffic     float64 `json:"traffic"`
	Workers     int     `json:"workers"`
	Description string  `json:"description"`
	Load        *Load   `json:"load,omitempty"`
}

// Load is how hard a version is pressed.
type Load struct {
	Queued       int `json:"queued"`
	Running      int `json:"running"`
	OpenBreakers int `json:"open_breakers"`
}

// Skills lists every version by name, highest first.
func (in Inspector) Skills(ctx context.Context, withLoad bool) ([]Skill, error) {
	view, queues := in.Catalog.View(), map[string]telemetry.Queue{}
	if withLoad {
		all, err := telemetry.Queues(ctx, in.Bus, view)
		if err != nil {
			return nil, err
		}
		for _, q := range all {
			queues[catalog.Ref(q.Skill, q.Version)] = q
		}
	}
	skills := []Skill{}
	for _, s := range view.Skills {
		for _, v := range s.Versions {
			row := Skill{Name: v.Name, Version: v.Version, Stage: v.Stage, Traffic: v.Traffic, Workers: len(v.Workers), Description: v.Description}
			if q := queues[catalog.Ref(v.Name, v.Version)]; withLoad {
				row.Load = &Load{Queued: q.Pending, Running: q.Held, OpenBreakers: len(v.Workers) - len(v.Healthy)}
			}
			skills = append(skills, row)
		}
	}
	return skills, nil
}
