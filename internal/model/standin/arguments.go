package standin

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	identifier = regexp.MustCompile(`[\w-]*\d[\w-]*`)
	number     = regexp.MustCompile(`(?:^|[\s$])(-?\d+(?:\.\d+)?)\b`)
	quotation  = regexp.MustCompile(`"([^"]+)"`)
)

// guessArguments fills parameters from the text: name=value for any of them, and for a required
// one a value of the right look. What it cannot find it leaves out, for the skill to ask for.
func guessArguments(text string, schema []byte) map[string]any {
	arguments := map[string]any{}
	take := func(pattern *regexp.Regexp) string {
		at := pattern.FindStringSubmatchIndex(text)
		if at == nil {
			return ""
		}
		value := text[at[len(at)-2]:at[len(at)-1]]
		text = text[:at[0]] + " " + text[at[1]:]
		return value
	}
	set := func(name, value string, property gjson.Result) {
		if value != "" {
			arguments[name] = typed(value, property.Get("type").Str)
		}
	}
	properties := gjson.GetBytes(schema, "properties").Map()
	for name, property := range properties {
		set(name, strings.Trim(take(wordPattern(name, ` *[=:] *("[^"]*"|[^\s,]+)`)), `"`), property)
	}
	var prose []string
	for _, required := range gjson.GetBytes(schema, "required").Array() {
		name, property := required.Str, properties[required.Str]
		switch kind := property.Get("type").Str; {
		case arguments[name] != nil:
		case property.Get("enum").IsArray():
			for _, choice := range property.Get("enum").Array() {
				if arguments[name] == nil && take(wordPattern(choice.String(), "")) != "" {
					arguments[name] = choice.Value()
				}
			}
		case kind == "integer" || kind == "number":
			set(name, take(number), property)
		case name == "id" || strings.HasSuffix(name, "_id") || strings.HasSuffix(name, "_number"):
			set(name, take(identifier), property)
		case kind == "string":
			prose = append(prose, name)
		}
	}
	for _, name := range prose {
		value := take(quotation)
		if value == "" {
			value, text = strings.Trim(strings.Join(strings.Fields(text), " "), " :,"), ""
		}
		set(name, value, properties[name])
	}
	return arguments
}

func typed(value, kind string) any {
	switch parsed := gjson.Parse(value); {
	case (kind == "integer" || kind == "number") && parsed.Type == gjson.Number && gjson.Valid(value):
		return json.Number(value)
	case kind == "boolean" && (value == "true" || value == "false"):
		return parsed.Bool()
	}
	return value
}
