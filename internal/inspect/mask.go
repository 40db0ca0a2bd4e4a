package inspect

import (
	"encoding/json"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// maskedArguments hides what is sensitive in a call's arguments. If its manifest is gone from the
// catalog, nothing says what is, so it hides all.
func maskedArguments(view *catalog.View, s *session.State, c *session.Call) json.RawMessage {
	switch {
	case len(c.Arguments) == 0:
		return c.Arguments
	case c.Skill == wire.RunPlan: // each step shows its own
		return jsonpath.Mask(c.Arguments, []string{"steps.*.arguments", "steps.*.*.arguments"})
	case gone(view, c):
		return json.RawMessage(jsonpath.Masked)
	}
	of := func(c *session.Call) []string { return sensitive(view, c) }
	return jsonpath.Mask(c.Arguments, s.Sensitive(c, of(c), of))
}

// sensitive lists what any version of the call's skill calls sensitive.
func sensitive(view *catalog.View, c *session.Call) (paths []string) {
	if gone(view, c) {
		return []string{"*"}
	}
	if s := view.Skill(c.Skill); s != nil {
		for _, v := range s.Versions {
			paths = append(paths, v.Sensitive...)
		}
	}
	return paths
}

// gone reports whether the catalog lacks the call's manifest. With no version, as when it was refused, any will do.
func gone(view *catalog.View, c *session.Call) bool {
	switch {
	case c.Skill == wire.ModelPrompt, c.Skill == wire.RunPlan, c.Skill == wire.SearchSkills, c.Skill == wire.ReadResult:
		return false
	case c.Version == "":
		return view.Skill(c.Skill) == nil
	}
	return view.Version(c.Skill, c.Version) == nil
}
