package selection

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// maxExamples bounds what triggers add to every prompt. All of them count for ranking.
const maxExamples = 3

// SearchTool is offered beside a partial selection.
var SearchTool = chat.Tool{
	Name:        wire.SearchSkills,
	Description: "There are more tools than those listed. When none of them fits, search for others; what you find can then be called.",
	Schema:      json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"What the tool should do, in a few words"}},"required":["query"]}`),
}

// Export words a skill for a model.
func Export(m *skill.Manifest) chat.Tool {
	parts := []string{strings.TrimSpace(cmp.Or(m.Summary, m.Description))}
	add := func(label, text string) {
		if text = strings.TrimSpace(text); text != "" && text != parts[0] {
			parts = append(parts, label+text)
		}
	}
	add("When to use: ", m.Description)
	add("When not to use: ", m.NotFor)
	for _, trigger := range m.Triggers[:min(len(m.Triggers), maxExamples)] {
		add("Example request: ", trigger)
	}
	return chat.Tool{Name: m.Name, Description: lines(parts), Schema: objectSchema(m.InputSchema)}
}

// objectSchema adds the type and properties that some providers insist on.
func objectSchema(schema json.RawMessage) json.RawMessage {
	var keywords map[string]json.RawMessage
	if json.Unmarshal(schema, &keywords) != nil || keywords == nil {
		keywords = map[string]json.RawMessage{} // absent, or `true`
	}
	keywords["type"] = json.RawMessage(`"object"`)
	if keywords["properties"] == nil {
		keywords["properties"] = json.RawMessage(`{}`)
	}
	whole, _ := json.Marshal(keywords) // every value is valid JSON
	return whole
}
