package shadow

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// mask makes values fit for a record of one skill. It hides the fields that any version of the skill
// calls sensitive, and the values that it has learned from such fields wherever else they appear.
type mask struct {
	view    *catalog.View
	paths   []string
	secrets map[string]bool
}

func newMask(view *catalog.View, name string) *mask {
	return &mask{view: view, paths: sensitive(view.Skill(name)), secrets: map[string]bool{}}
}

func sensitive(s *catalog.Skill) (paths []string) {
	if s != nil {
		for _, v := range s.Versions {
			paths = append(paths, v.Sensitive...)
		}
	}
	return paths
}

// learn notes the sensitive values in a skill's arguments or data.
func (m *mask) learn(name string, doc json.RawMessage) {
	paths := sensitive(m.view.Skill(name))
	if len(paths) == 0 {
		return
	}
	hidden := map[string]int{}
	countLeaves(hidden, gjson.ParseBytes(doc), 1, 0)
	countLeaves(hidden, gjson.ParseBytes(jsonpath.Mask(doc, paths)), -1, 0)
	for leaf, n := range hidden {
		if n > 0 && len(leaf) >= 3 { // shorter ones would be found everywhere
			m.secrets[leaf], m.secrets[strings.Trim(string(wire.JSON(leaf)), `"`)] = true, true
		}
	}
}

func countLeaves(counts map[string]int, value gjson.Result, n, depth int) {
	switch {
	case value.Type == gjson.String:
		counts[value.Str] += n
	case value.Type == gjson.Number:
		counts[value.Raw] += n
	case value.Type == gjson.JSON && depth < maxDepth:
		for _, child := range value.ForEach {
			countLeaves(counts, child, n, depth+1)
		}
	}
}

// maxSecrets bounds the work of hiding them. A text is withheld if there are more.
const maxSecrets = 256

func (m *mask) text(text string) string {
	if len(m.secrets) > maxSecrets && text != "" {
		return "***"
	}
	for _, secret := range slices.SortedFunc(maps.Keys(m.secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		text = strings.ReplaceAll(text, secret, "***")
	}
	if len(text) > maxText {
		return wire.Prefix(text, maxText) + "…"
	}
	return text
}

// value masks a whole document.
func (m *mask) value(doc json.RawMessage) json.RawMessage { return m.part(jsonpath.Mask(doc, m.paths)) }

// part is for a piece of a document whose fields are masked already. What is no longer JSON becomes a string.
func (m *mask) part(doc json.RawMessage) json.RawMessage {
	text := m.text(string(doc))
	if text == "" || json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return wire.JSON(text)
}

func (m *mask) result(o wire.Outcome, took time.Duration) Result {
	return Result{Code: skill.Code(wire.Prefix(string(o.Code), 64)), Message: m.text(o.Message), Took: took}
}
