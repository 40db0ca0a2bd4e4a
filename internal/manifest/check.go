package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

const maxSeconds = 3650 * day

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	reservedNames = []string{"search_skills", "read_result", "run_plan", "task_result", "model_prompt"}
)

type checker struct{ yamlfile.Faults }

func oneOf[T ~string](c *checker, field string, value T, allowed ...T) {
	c.Want(slices.Contains(allowed, value), field, "%.40q is not one of %v", value, allowed)
}

func check(m *skill.Manifest) error {
	var c checker
	c.identity(m)
	c.numbers(m)
	c.schemas(m)
	c.effects(m)
	c.permissions(m)
	c.composition(m)
	c.run(m)
	return c.Err()
}

func (c *checker) name(field, name string) {
	c.Want(namePattern.MatchString(name), field, "%.80q must be 1 to 64 letters, digits, _ and -, starting with a letter", name)
	c.Want(!slices.Contains(reservedNames, name), field, "skillbus keeps the name %s for itself", name)
}

func (c *checker) identity(m *skill.Manifest) {
	if c.Want(m.Name != "", "name", "is required"); m.Name != "" {
		c.name("name", m.Name)
	}
	if version, err := semver.StrictNewVersion(m.Version); err == nil {
		c.Want(version.Metadata() == "" && version.String() == m.Version && len(m.Version) <= 64,
			"version", "must be at most 64 characters, with no +build part")
	} else if near, err := semver.NewVersion(m.Version); err == nil {
		c.Want(false, "version", "%s must be three numbers; write %s", m.Version, near)
	} else {
		c.Want(false, "version", "is required, as three numbers such as 1.0.0")
	}
	c.Want(m.Description != "", "description", "is required: the model chooses a skill by it")
	oneOf(c, "stage", m.Stage, skill.StageLive, skill.StageShadow, skill.StageDisabled)
}

func (c *checker) numbers(m *skill.Manifest) {
	within := func(field string, value, most float64) {
		c.Want(value >= 0 && value <= most, field, "%v is not between 0 and %.0f", value, most)
	}
	seconds := func(field string, value skill.Seconds) { within(field, float64(value), float64(maxSeconds)) }
	count := func(field string, value, most int) { within(field, float64(value), float64(most)) }
	seconds("timeout_seconds", m.Timeout)
	within("queue_timeout_seconds", float64(m.QueueTimeout), 7*24*60*60) // a call's claim must outlast its wait
	seconds("pending_timeout_seconds", m.PendingTimeout)
	seconds("retry_policy.initial_seconds", m.Retry.Initial)
	seconds("breaker.open_seconds", m.Breaker.Open)
	seconds("cache_seconds", m.Cache)
	seconds("approval.expires_seconds", m.Approval.Expires)
	count("retry_policy.max_attempts", m.Retry.MaxAttempts, 100)
	count("breaker.failures", m.Breaker.Failures, 1e9)
	count("concurrency", m.Concurrency, 100_000)
	count("context_turns", m.ContextTurns, 1000)
	count("quota.per_minute", m.Quota.PerMinute, 1e9)
	count("quota.per_user_per_day", m.Quota.PerUserPerDay, 1e9)
	count("sandbox.memory_mb", m.Sandbox.MemoryMB, 1e9)
	if m.TrafficRatio != nil {
		within("traffic_ratio", *m.TrafficRatio, 1)
	}
	if m.Shadow.SampleRatio != nil {
		within("shadow.sample_ratio", *m.Shadow.SampleRatio, 1)
	}
}

func (c *checker) schemas(m *skill.Manifest) {
	c.compiles("input_schema", m.InputSchema)
	c.compiles("output_schema", m.OutputSchema)
	in, out := shapeOf(m.InputSchema), shapeOf(m.OutputSchema)
	c.Want(len(m.InputSchema) == 0 || in.keyword("type").Str == "object", "input_schema",
		"must have `type: object`, with the arguments under `properties`")
	for _, name := range m.OncePer {
		_, declared := in.properties()[name]
		c.Want(declared || m.Run.Builtin != "" && len(m.InputSchema) == 0, // until Bind
			"once_per", "%s is not among the properties of input_schema", name)
	}
	for _, path := range m.Sensitive {
		names := jsonpath.Split(path)
		c.Want(!slices.Contains(names, ""), "sensitive", "%q is not a field path such as card.number", path)
		// A path that is one level off would mask nothing, and nobody would notice.
		prefixed := len(names) > 1 && slices.Contains([]string{"arguments", "input", "output"}, names[0])
		c.Want(!prefixed || in.has(names[0]) || out.has(names[0]), "sensitive",
			"write %s without %q: a path applies to both the arguments and the output", path, names[0]+".")
	}
}

func (c *checker) compiles(field string, raw json.RawMessage) {
	_, err := schema.Compile(raw)
	if invalid, ok := errors.AsType[*schema.Error](err); ok && invalid.Field != "" {
		c.Want(false, field+"."+invalid.Field, "%s", strings.TrimPrefix(err.Error(), invalid.Field+" "))
		return
	}
	c.Want(err == nil, field, "%v", err)
}

func (c *checker) effects(m *skill.Manifest) {
	for i, effect := range m.SideEffects {
		oneOf(c, "side_effects", effect, skill.NoOp, skill.Write, skill.Notify, skill.Costly)
		c.Want(slices.Index(m.SideEffects, effect) == i, "side_effects", "lists %s twice", effect)
	}
	noOp := m.SideEffects.Has(skill.NoOp)
	c.Want(!noOp || !m.Effectful(), "side_effects", "no_op contradicts write and notify")
	c.Want(m.Cache == 0 || noOp, "cache_seconds", "needs `side_effects: no_op`")
	c.Want(m.FallbackSkill == "" || !m.Effectful(), "fallback_skill",
		"an effectful skill never falls back to another skill, since both might act; use fallback_message or handoff")
	oneOf(c, "cancel_policy", m.CancelPolicy, skill.CancelWait, skill.CancelDiscard, skill.CancelRollback)
	rollback := m.CancelPolicy == skill.CancelRollback
	c.Want(!rollback || m.RollbackSkill != "" || m.Run.Steps != nil, "cancel_policy", "rollback needs a rollback_skill")
	c.Want(rollback || m.RollbackSkill == "", "rollback_skill", "needs `cancel_policy: rollback`")
}

func (c *checker) permissions(m *skill.Manifest) {
	changes := false
	for i, p := range m.Permissions {
		field := fmt.Sprintf("permissions.%d", i)
		c.Want(p.System != "" && len(p.Operations) > 0, field, "needs a system and its operations")
		for _, operation := range p.Operations {
			oneOf(c, field+".operations", operation, "read", "write", "delete")
			if operation == "write" || operation == "delete" {
				changes = true
				c.Want(m.Effectful(), field+".operations", "%s needs write or notify in side_effects", operation)
			}
		}
	}
	c.Want(changes || len(m.Permissions) == 0 || !m.SideEffects.Has(skill.Write), "permissions",
		"only read, but side_effects is write; add the operation or write `side_effects: no_op`")
	c.Want(!slices.Contains(m.Roles, ""), "roles", "has an empty role")
	c.Want(!slices.Contains(m.Approval.Roles, ""), "approval.roles", "has an empty role")
}

func (c *checker) composition(m *skill.Manifest) {
	other := func(field, name string) {
		c.name(field, name)
		c.Want(name != m.Name, field, "a skill cannot name itself")
	}
	for i, name := range m.Dependencies {
		other("dependencies", name)
		c.Want(slices.Index(m.Dependencies, name) == i, "dependencies", "lists %s twice", name)
	}
	if m.FallbackSkill != "" {
		other("fallback_skill", m.FallbackSkill)
	}
	if m.RollbackSkill != "" {
		other("rollback_skill", m.RollbackSkill)
	}
	for _, a := range actions(m) {
		other(a.field+".skill", a.Skill)
	}
	for _, path := range m.Injects {
		name, field, _ := strings.Cut(path, ".")
		c.Want(field != "" && slices.Contains(m.Dependencies, name), "injects", "%q must be SKILL.field, with SKILL among the dependencies", path)
	}
}
