package event

import "time"

// AlertKind is the last token of an alert's subject, skillbus.alert.<kind>.
type AlertKind string

// The kinds of alert.
const (
	AlertRollback    AlertKind = "rollback"
	AlertBreakerOpen AlertKind = "breaker_open"
	AlertSlowCall    AlertKind = "slow_call"
	AlertHandoff     AlertKind = "handoff"
	AlertStorageFull AlertKind = "storage_full"
)

// Alert tells operators of something that may need a person. It holds none of the user's text.
type Alert struct {
	Kind    AlertKind `json:"kind"`
	At      time.Time `json:"at"`
	Message string    `json:"message"`
	Skill   string    `json:"skill,omitempty"`
	Version string    `json:"version,omitempty"`
	App     string    `json:"app,omitempty"`
	Session string    `json:"session,omitempty"`
	Request string    `json:"request,omitempty"`
	Call    string    `json:"call,omitempty"`
}
