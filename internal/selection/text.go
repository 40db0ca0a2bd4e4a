package selection

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxQueryBytes = 8000
	// maxEmbedBytes fits the 512 tokens past which many embedding servers refuse a text.
	maxEmbedBytes = 1000
)

// What a skill is called says most about it, and what it takes says least.
var fields = []rank.Field{
	{Name: "name", Weight: 2},
	{Name: "aliases", Weight: 2},
	{Name: "description", Weight: 1},
	{Name: "triggers", Weight: 1},
	{Name: "tags", Weight: 1},
	{Name: "parameters", Weight: 0.5},
}

func indexWords(skills []*skill.Manifest) *rank.Index {
	var analyzer rank.Analyzer
	docs := make([]rank.Document, len(skills))
	for i, m := range skills {
		docs[i] = analyzer.Document(m.Name, lines(m.Aliases), m.Summary+"\n"+m.Description,
			lines(m.Triggers), lines(m.Tags), parameters(m))
	}
	return rank.New(fields, docs)
}

// gist is the text that stands for a skill's meaning. The least telling part comes last, to be cut.
func gist(m *skill.Manifest) string {
	parts := []string{strings.ReplaceAll(m.Name, "_", " ") + ":", m.Summary, m.Description, lines(m.Triggers), lines(m.Aliases), lines(m.Tags)}
	// Parameters' descriptions are mostly about formats, and would drown what the skill is for.
	for name := range gjson.GetBytes(m.InputSchema, "properties").ForEach {
		parts = append(parts, strings.ReplaceAll(name.Str, "_", " ")+",")
	}
	text := strings.Join(strings.Fields(lines(parts)), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxEmbedBytes)], "")
}

// parameters lists the names, descriptions and sample values of a skill's parameters, at any depth.
func parameters(m *skill.Manifest) string {
	var words []string
	var walk func(schema gjson.Result)
	walk = func(schema gjson.Result) {
		for keyword, value := range schema.ForEach {
			switch keyword.Str {
			case "title", "description", "enum", "const", "examples":
				for _, item := range value.Array() {
					words = append(words, item.Str)
				}
			case "properties", "$defs", "definitions":
				for name, property := range value.ForEach {
					words = append(words, name.Str)
					walk(property)
				}
			case "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
				for _, item := range value.Array() {
					walk(item)
				}
			}
		}
	}
	walk(gjson.ParseBytes(m.InputSchema))
	return lines(words)
}

func lines(texts []string) string { return strings.Join(texts, "\n") }

func parse(message string) rank.Query { return rank.Parse(ends(message, maxQueryBytes)) }

// ends drops the middle of a long message: what is asked comes before or after what is pasted.
func ends(message string, size int) string {
	if len(message) <= size {
		return message
	}
	return strings.ToValidUTF8(message[:size/2]+" "+message[len(message)-size/2:], "")
}
