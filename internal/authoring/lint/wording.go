package lint

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/skillbus/skillbus/internal/selection"
)

const (
	// minDescriptionBytes is about five English words, or eight Chinese characters.
	minDescriptionBytes = 24
	// maxToolCharacters is the longest description that some providers accept.
	maxToolCharacters = 1024
)

// jargon matches words about how a skill is built, which do not help a model to tell when a user needs it.
var jargon = regexp.MustCompile(`\b(GET|POST|PUT|PATCH|DELETE) +/\S*|/(api|v\d+)/\S*|\b\w+\(\)|\b(TODO|FIXME|TBD)\b|` +
	`(?i:\b(wrapper|wraps|endpoint|microservice|middleware|handler|grpc|rpc|rest api|sdk|crud|dto|orm|payload|` +
	`helper (function|method)|this (function|method|class|module)|returns (an? )?(json|dict|struct))\b)|封装|接口`)

func (c *checker) wording() {
	m := c.m
	for _, part := range [][2]string{{"summary", m.Summary}, {"description", m.Description}} {
		found := jargon.FindAllString(part[1], 3)
		c.want(found == nil, Warning, "wording", part[0],
			"speaks of how the skill is built (%s); say what it does for a user, and when to use it", strings.Join(found, ", "))
	}
	c.want(len(m.Summary)+len(m.Description) >= minDescriptionBytes, Warning, "wording", "description",
		"is too short for a model to choose by; say what the skill does for a user, and when to use it")
	length := utf8.RuneCountInString(selection.Export(m).Description)
	c.want(length <= maxToolCharacters, Warning, "wording", "description",
		"with summary, not_for and triggers it has %d characters, which every request pays for; keep to %d", length, maxToolCharacters)
	// A SKILL.md has no place for triggers.
	c.want(len(m.Triggers) > 0 || m.Run.Instructions != "" && c.source == nil, Warning, "examples", "triggers",
		"add a few messages that should call the skill, in the words of its users")
}
