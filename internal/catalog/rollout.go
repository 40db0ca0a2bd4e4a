package catalog

import (
	"github.com/skillbus/skillbus/skill"
)

// Rollout is what operators have decided about one skill. It overrides the manifests and outlasts restarts.
type Rollout struct {
	Name     string `json:"name"`
	Disabled bool   `json:"disabled,omitempty"`
	// Versions holds the overrides by version.
	Versions map[string]Override `json:"versions,omitempty"`
}

// Override replaces a manifest's stage or traffic_ratio.
type Override struct {
	Stage skill.Stage `json:"stage,omitempty"`
	// Traffic is in percent.
	Traffic *float64 `json:"traffic,omitempty"`
}
