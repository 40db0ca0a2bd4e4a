// Package skill holds what a skill author works with: the manifest, the context that a call is
// given, the result envelope, and [Func], which turns a typed Go function into a skill.
package skill

import (
	"encoding/json"
	"slices"
	"time"
)

// Manifest describes one version of a skill. It is the Go form of skill.yaml, and
// docs/skills.md explains each field. A zero field takes its default when the skill is loaded.
type Manifest struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
	Run         Run    `json:"run,omitzero"`

	// What selection and the model read.
	Summary  string   `json:"summary,omitempty"`
	NotFor   string   `json:"not_for,omitempty"`
	Triggers []string `json:"triggers,omitempty"`
	Aliases  []string `json:"aliases,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	Priority float64  `json:"priority,omitempty"`

	InputSchema  json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`

	// Time limits and failure.
	Timeout         Seconds     `json:"timeout_seconds,omitempty"`
	QueueTimeout    Seconds     `json:"queue_timeout_seconds,omitempty"`
	PendingTimeout  Seconds     `json:"pending_timeout_seconds,omitempty"`
	Retry           RetryPolicy `json:"retry_policy,omitzero"`
	Breaker         Breaker     `json:"breaker,omitzero"`
	Concurrency     int         `json:"concurrency,omitempty"`
	FallbackSkill   string      `json:"fallback_skill,omitempty"`
	FallbackMessage string      `json:"fallback_message,omitempty"`
	Handoff         string      `json:"handoff,omitempty"`
	Cache           Seconds     `json:"cache_seconds,omitempty"`

	// Effects and their guards.
	SideEffects   Effects      `json:"side_effects,omitempty"`
	Approval      *Approval    `json:"approval,omitempty"`
	Idempotent    bool         `json:"idempotent,omitempty"`
	OncePer       []string     `json:"once_per,omitempty"`
	CancelPolicy  CancelPolicy `json:"cancel_policy,omitempty"`
	RollbackSkill string       `json:"rollback_skill,omitempty"`
	DryRun        bool         `json:"dry_run,omitempty"`

	// Composition.
	Async          bool     `json:"async,omitempty"`
	Dependencies   []string `json:"dependencies,omitempty"`
	Injects        []string `json:"injects,omitempty"`
	ContextTurns   int      `json:"context_turns,omitempty"`
	ContextSummary bool     `json:"context_summary,omitempty"`

	// Who may call it and what it may reach.
	Roles           []string     `json:"roles,omitempty"`
	Quota           Quota        `json:"quota,omitzero"`
	Permissions     []Permission `json:"permissions,omitempty"`
	Sensitive       []string     `json:"sensitive,omitempty"`
	RequiredEnvVars []string     `json:"required_env_vars,omitempty"`
	Sandbox         Sandbox      `json:"sandbox,omitzero"`

	// Release.
	Stage        Stage    `json:"stage,omitempty"`
	TrafficRatio *float64 `json:"traffic_ratio,omitempty"`
	Shadow       Shadow   `json:"shadow,omitzero"`
	Tests        []Case   `json:"tests,omitempty"`
}

// Effectful reports whether a call changes something outside skillbus, and so must not repeat.
func (m *Manifest) Effectful() bool {
	return len(m.SideEffects) == 0 || m.SideEffects.Has(Write) || m.SideEffects.Has(Notify)
}

// Harmless reports whether a call neither changes nor costs anything.
func (m *Manifest) Harmless() bool { return slices.Equal(m.SideEffects, Effects{NoOp}) }

// Long reports whether a call may run for so long that it must never be started beside itself.
func (m *Manifest) Long() bool { return m.Async || m.Timeout > 60 }

// NeedsApproval reports whether a person must agree to each call.
func (m *Manifest) NeedsApproval() bool {
	if m.Approval == nil {
		return m.Effectful()
	}
	return !m.Approval.None
}

// Seconds is a length of time as manifests write it.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// RetryPolicy sets the attempts of one call. The pause between them grows exponentially, with jitter.
type RetryPolicy struct {
	MaxAttempts int     `json:"max_attempts,omitempty"`
	Initial     Seconds `json:"initial_seconds,omitempty"`
}

// Breaker stops one worker from calling a skill that keeps failing.
type Breaker struct {
	Failures int     `json:"failures,omitempty"`
	Open     Seconds `json:"open_seconds,omitempty"`
}

// Quota limits calls across all workers. Zero is unlimited.
type Quota struct {
	PerMinute     int `json:"per_minute,omitempty"`
	PerUserPerDay int `json:"per_user_per_day,omitempty"`
}

// Permission declares what a skill does to another system: read, write or delete.
type Permission struct {
	System     string   `json:"system"`
	Operations []string `json:"operations"`
}

// Sandbox widens what a skill's program may use.
type Sandbox struct {
	Read     []string `json:"read,omitempty"`
	Write    []string `json:"write,omitempty"`
	MemoryMB int      `json:"memory_mb,omitempty"`
}

// Shadow tunes the shadow stage.
type Shadow struct {
	// SampleRatio is the share of turns or calls that are shadowed; all if nil.
	SampleRatio *float64 `json:"sample_ratio,omitempty"`
	// Ignore lists field paths left out when results are compared.
	Ignore []string `json:"ignore,omitempty"`
}

// Case is a test that a manifest carries, for `skillbus skills test`.
type Case struct {
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Data must be contained in the result's data.
	Data      json.RawMessage `json:"data,omitempty"`
	ErrorCode Code            `json:"error_code,omitempty"`
}

// Stage says who sees a skill version.
type Stage string

// The stages.
const (
	StageLive     Stage = "live"
	StageShadow   Stage = "shadow"
	StageDisabled Stage = "disabled"
)

// CancelPolicy says what becomes of a running call when its request is cancelled.
type CancelPolicy string

// The cancel policies.
const (
	CancelWait     CancelPolicy = "wait"     // let it finish
	CancelDiscard  CancelPolicy = "discard"  // stop it
	CancelRollback CancelPolicy = "rollback" // stop it, then run the rollback skill
)
