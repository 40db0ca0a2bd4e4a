package standin

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/model/serve"
)

const maxCalls = 8

// choose applies the first rule that fits: a tool by name, arithmetic and weather, a search.
func choose(message string, tools []chat.Tool) (calls []serve.Call) {
	plain := strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == '\t' || unicode.Is(unicode.Zs, r) }), " ")
	add := func(tool, parameter, value string) {
		if value != "" && len(calls) < maxCalls && slices.ContainsFunc(tools, func(t chat.Tool) bool { return t.Name == tool }) {
			calls = append(calls, call(tool, map[string]any{parameter: value}))
		}
	}
	for _, expression := range expressions(plain) {
		add(calculate, "expression", expression)
	}
	add(weather, "location", place(plain))

	if tool, rest, ok := namedTool(message, tools); ok {
		if object := jsonObject(message); object != "" {
			return []serve.Call{{Name: tool.Name, Arguments: object}}
		}
		if !slices.ContainsFunc(calls, func(c serve.Call) bool { return c.Name == tool.Name }) {
			return []serve.Call{call(tool.Name, guessArguments(rest, tool.Schema))}
		}
	}
	if len(calls) == 0 {
		add(searchDocs, "query", strings.TrimSpace(message))
	}
	return calls
}

func call(tool string, arguments map[string]any) serve.Call {
	text, _ := json.Marshal(arguments) // only strings, numbers and booleans
	return serve.Call{Name: tool, Arguments: string(text)}
}

var (
	operatorWords = strings.NewReplacer(" times ", " * ", " multiplied by ", " * ", " x ", " * ", " divided by ", " / ",
		" plus ", " + ", " minus ", " - ", " to the power of ", " ^ ", " percent ", "% ",
		"乘以", "*", "除以", "/", "加上", "+", "减去", "-", "乘", "*", "加", "+", "减", "-", "×", "*", "÷", "/", "−", "-")
	thousands = regexp.MustCompile(`\b\d{1,3}(,\d{3})+\b`)
	// These look like sums: a date, a range of days, opening hours, a part of an id.
	notArithmetic = regexp.MustCompile(`\d+-\d+-\d+|\d+/\d+/\d{4}|\b\d+-\d+ (business|working|day|week|hour)|24/7|\pL-\d[\d-]*`)
	formula       = regexp.MustCompile(`(?:\b[a-z][a-z0-9]+\([-\d., ]+\)|\b[a-z][a-z0-9]+\(|% of |[-+*/^%().\d ])+`)
	operation     = regexp.MustCompile(`[\d)%] *(?:[-+*/^%]|\*\*|of) *[-(.\da-z]|^[a-z0-9]+\(.*\d`)

	weatherWord = regexp.MustCompile(`(?i)\b(weather|temperature|raining|snowing)\b`)
	placeAfter  = regexp.MustCompile(`(?i)\b(?:in|at|for) +(\pL[\pL ,'-]*?)(?: +(?:and|today|tonight|now|right now|like|please)\b|[?!.\n]|$)`)
	placeBefore = regexp.MustCompile(`(?:请问|今天|现在)*(\p{Han}+?)(?:今天|现在|的)*天气`)
)

func expressions(message string) (found []string) {
	text := operatorWords.Replace(strings.NewReplacer("$", "", "€", "", "£", "").Replace(strings.ToLower(message)))
	text = thousands.ReplaceAllStringFunc(text, func(n string) string { return strings.ReplaceAll(n, ",", "") })
	for _, run := range formula.FindAllString(notArithmetic.ReplaceAllString(text, ";"), -1) {
		if run = strings.TrimSpace(strings.TrimPrefix(strings.TrimRight(run, " ."), ". ")); operation.MatchString(run) {
			found = append(found, run)
		}
	}
	return found
}

func place(message string) string {
	match := placeBefore.FindStringSubmatch(message)
	if match == nil && weatherWord.MatchString(message) {
		match = placeAfter.FindStringSubmatch(message)
	}
	if match == nil {
		return ""
	}
	return strings.Trim(match[1], " ,")
}

// namedTool finds the longest tool name in the message, and returns the message without it.
func namedTool(message string, tools []chat.Tool) (found chat.Tool, rest string, ok bool) {
	prose, _, _ := strings.Cut(message, "{")
	for _, tool := range tools {
		if at := wordPattern(tool.Name, "").FindStringIndex(prose); at != nil && len(tool.Name) > len(found.Name) {
			found, rest, ok = tool, message[:at[0]]+message[at[1]:], true
		}
	}
	return found, rest, ok
}

// wordPattern matches a name as whole words, with spaces or underscores, and then the pattern after.
func wordPattern(name, after string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(name, ""))
	return regexp.MustCompile(`(?i)\b` + strings.ReplaceAll(quoted, "_", "[_ ]") + `\b` + after)
}

func jsonObject(message string) string {
	_, rest, found := strings.Cut(message, "{")
	var object json.RawMessage
	if found && json.NewDecoder(strings.NewReader("{"+rest)).Decode(&object) == nil {
		return string(object)
	}
	return ""
}
