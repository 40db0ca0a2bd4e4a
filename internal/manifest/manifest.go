// Package manifest finds, reads and checks skill manifests, and fills in their defaults.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

const (
	day skill.Seconds = 86400

	defaultConcurrency = 256
	// programConcurrency is lower because each call at once takes a process.
	programConcurrency = 8

	defaultHandoff = "A person will follow up with you."
)

// Parse decodes a manifest, fills in its defaults and checks it. Errors name file, line and field.
func Parse(file string, data []byte) (skill.Manifest, error) {
	f, err := yamlfile.Parse(file, data)
	if err != nil {
		return skill.Manifest{}, err
	}
	return decode(f, func(*skill.Manifest) error { return nil })
}

// decode lets adjust bring in what only the manifest's folder knows.
func decode(f *yamlfile.File, adjust func(*skill.Manifest) error) (skill.Manifest, error) {
	var m skill.Manifest
	if err := f.Decode(&m); err != nil {
		return skill.Manifest{}, err
	}
	var c checker
	c.NotZero(f, "timeout_seconds", "queue_timeout_seconds", "pending_timeout_seconds", "concurrency",
		"retry_policy.max_attempts", "retry_policy.initial_seconds", "breaker.failures", "breaker.open_seconds",
		"approval.expires_seconds", "quota.per_minute", "quota.per_user_per_day")
	c.Keywords("input_schema", m.InputSchema)
	c.Keywords("output_schema", m.OutputSchema)
	if err := errors.Join(c.Err(), adjust(&m), Complete(&m)); err != nil {
		return skill.Manifest{}, f.Locate(err)
	}
	return m, nil
}

// Complete fills in a manifest's defaults and checks it. A second call changes nothing.
func Complete(m *skill.Manifest) error {
	fillDefaults(m)
	return check(m)
}

func fillDefaults(m *skill.Manifest) {
	if len(m.SideEffects) == 0 {
		m.SideEffects = skill.Effects{skill.Write}
	}
	queueTimeout, concurrency, cancel := skill.Seconds(60), defaultConcurrency, skill.CancelDiscard
	if m.Async {
		queueTimeout = day
	}
	if r := m.Run; r.Command != nil || r.Process != nil || r.Python != "" || r.MCP != nil {
		concurrency = programConcurrency
	}
	if m.Effectful() {
		cancel = skill.CancelWait
	}
	m.Timeout = cmp.Or(m.Timeout, 30)
	m.QueueTimeout = cmp.Or(m.QueueTimeout, queueTimeout)
	m.PendingTimeout = cmp.Or(m.PendingTimeout, day)
	m.Retry = skill.RetryPolicy{MaxAttempts: cmp.Or(m.Retry.MaxAttempts, 3), Initial: cmp.Or(m.Retry.Initial, 0.5)}
	m.Breaker = skill.Breaker{Failures: cmp.Or(m.Breaker.Failures, 5), Open: cmp.Or(m.Breaker.Open, 30)}
	m.Concurrency = cmp.Or(m.Concurrency, concurrency)
	m.CancelPolicy = cmp.Or(m.CancelPolicy, cancel)
	m.Stage = cmp.Or(m.Stage, skill.StageLive)
	m.Description = strings.TrimSpace(m.Description)
	m.InputSchema = withObjectType(m.InputSchema)

	// Copies of a manifest share what it points at, so that is replaced and not changed.
	// Each step of a workflow gets an approval of its own.
	approval := *cmp.Or(m.Approval, &skill.Approval{None: !m.Effectful() || m.Run.Steps != nil})
	if !approval.None {
		approval.Expires = cmp.Or(approval.Expires, day)
	}
	m.Approval = &approval
	if m.Run.HTTP != nil {
		call := *m.Run.HTTP
		call.Method = strings.ToUpper(cmp.Or(call.Method, http.MethodPost))
		m.Run.HTTP = &call
	}
	switch strings.ToLower(m.Handoff) {
	case "true", "yes":
		m.Handoff = defaultHandoff
	case "false", "no":
		m.Handoff = ""
	}
}

// Bind gives a manifest the schemas that it leaves out, from a Go skill's types, and completes it.
func Bind(m *skill.Manifest, b skill.Builtin) (err error) {
	if len(m.InputSchema) == 0 && b.Input != nil {
		if m.InputSchema, err = schema.For(pointee(b.Input)); err != nil {
			return fmt.Errorf("the input type of %s: %w", b.Name, err)
		}
	}
	if len(m.OutputSchema) == 0 && b.Output != nil {
		if m.OutputSchema, err = schema.For(b.Output); err != nil {
			return fmt.Errorf("the output type of %s: %w", b.Name, err)
		}
	}
	m.Run.Builtin = cmp.Or(m.Run.Builtin, b.Name)
	return Complete(m)
}

// Uses returns the name of every skill that a manifest names, sorted.
func Uses(m *skill.Manifest) []string {
	names := append(calls(m), m.RollbackSkill)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// calls lists the skills that may run as part of a call to m.
func calls(m *skill.Manifest) []string {
	names := slices.Clone(m.Dependencies)
	if m.FallbackSkill != "" {
		names = append(names, m.FallbackSkill)
	}
	for _, action := range actions(m) {
		names = append(names, action.Skill)
	}
	return names
}

// action is a call that a workflow may make, with the field that asks for it.
type action struct {
	skill.Action
	field string
}

func actions(m *skill.Manifest) (found []action) {
	for i, step := range m.Run.Steps {
		field := fmt.Sprintf("run.steps.%d", i)
		if step.Skill != "" {
			found = append(found, action{skill.Action{Skill: step.Skill, Arguments: step.Arguments}, field})
		}
		if step.Fallback != nil {
			fallback := *step.Fallback
			if len(fallback.Arguments) == 0 {
				fallback.Arguments = step.Arguments
			}
			found = append(found, action{fallback, field + ".fallback"})
		}
		if step.Rollback != nil {
			found = append(found, action{*step.Rollback, field + ".rollback"})
		}
	}
	return found
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
