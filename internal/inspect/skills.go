package inspect

import (
	"context"

	"github.com/skillbus/skillbus/internal/bus"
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
	Queued       uint64 `json:"queued"`
	Running      int    `json:"running"`
	OpenBreakers int    `json:"open_breakers"`
}

// Skills lists every version by name, highest first. The load costs a round trip for each.
func (in Inspector) Skills(ctx context.Context, withLoad bool) ([]Skill, error) {
	skills := []Skill{}
	for _, s := range in.Catalog.View().Skills {
		for _, v := range s.Versions {
			row := Skill{Name: v.Name, Version: v.Version, Stage: v.Stage, Traffic: v.Traffic, Workers: len(v.Workers), Description: v.Description}
			if withLoad {
				row.Load = &Load{OpenBreakers: len(v.Workers) - len(v.Healthy)}
				queue, err := in.Bus.Calls.Consumer(ctx, bus.CallConsumer(v.Name, v.Version))
				if err == nil {
					row.Load.Queued, row.Load.Running = queue.NumPending, queue.NumAckPending
				} else if !bus.Missing(err) {
					return nil, err
				}
			}
			skills = append(skills, row)
		}
	}
	return skills, nil
}
