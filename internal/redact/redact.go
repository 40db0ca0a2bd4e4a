// Package redact takes a manifest's sensitive values out of a call's result.
package redact

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// minSecretBytes keeps a value such as 1 from being hidden in every number of a sentence.
const minSecretBytes = 3

// Result hides the sensitive fields of a result, and the values of those and of the sensitive
// arguments wherever its words or next_context repeat them.
func Result(result skill.Result, arguments json.RawMessage, paths []string) skill.Result {
	if len(paths) == 0 {
		return result
	}
	found := secrets{}
	found.mask(arguments, paths)
	result.Data = found.mask(result.Data, paths)
	if result.NextContext != nil {
		masked := gjson.ParseBytes(found.mask(wire.JSON(result.NextContext), paths))
		result.NextContext = map[string]json.RawMessage{}
		for name, value := range masked.Map() {
			result.NextContext[name] = json.RawMessage(value.Raw)
			if found[leafText(value)] {
				result.NextContext[name] = json.RawMessage(jsonpath.Masked)
			}
		}
	}
	hide := found.replacer().Replace
	result.Summary, result.Message, result.Suggestion = hide(result.Summary), hide(result.Message), hide(result.Suggestion)
	return result
}

// Text hides the values of the sensitive arguments in text.
func Text(text string, arguments json.RawMessage, paths []string) string {
	return Result(skill.Result{Message: text}, arguments, paths).Message
}

// secrets are the values that masking has taken out.
type secrets map[string]bool

func (s secrets) mask(doc json.RawMessage, paths []string) json.RawMessage {
	masked := jsonpath.Mask(doc, paths)
	s.compare(gjson.ParseBytes(doc), gjson.ParseBytes(masked))
	return masked
}

// compare collects the leaves of plain that masked lacks. Masking keeps the order of fields.
func (s secrets) compare(plain, masked gjson.Result) {
	switch {
	case plain.Raw == masked.Raw:
	case plain.Type == gjson.JSON:
		var kept []gjson.Result
		if masked.Type == gjson.JSON {
			for _, child := range masked.ForEach {
				kept = append(kept, child)
			}
		}
		for _, child := range plain.ForEach {
			var twin gjson.Result
			if len(kept) > 0 {
				twin, kept = kept[0], kept[1:]
			}
			s.compare(child, twin)
		}
	case len(leafText(plain)) >= minSecretBytes:
		s[leafText(plain)] = true
		s[strings.Trim(plain.Raw, `"`)] = true // as it reads in quoted JSON
	}
}

func leafText(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return value.Str
}

func (s secrets) replacer() *strings.Replacer {
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, "***")
	}
	return strings.NewReplacer(pairs...)
}
