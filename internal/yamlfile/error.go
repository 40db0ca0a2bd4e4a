package yamlfile

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a fault in a file. It reads as "skill.yaml:3: version: …".
type Error struct {
	File    string
	Line    int
	Field   string
	Problem string
}

func (e *Error) Error() string {
	text := e.Problem
	if e.Field != "" {
		text = fmt.Sprintf("%.200s: %s", e.Field, text)
	}
	switch {
	case e.File == "":
		return text
	case e.Line == 0:
		return e.File + ": " + text
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, text)
}

// Nearest returns the name that a mistyped one most likely meant, and how many edits away it is.
// A name that begins or ends with the other, as timeout_seconds does with timeout, comes first.
func Nearest(typed string, names []string) (nearest string, edits int) {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	best := 0
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(typed, lower)
		rank := distance
		if strings.HasPrefix(lower, typed) || strings.HasSuffix(lower, typed) || strings.HasPrefix(typed, lower) {
			rank = min(rank, 2)
		}
		if nearest == "" || rank < best {
			nearest, edits, best = name, distance, rank
		}
	}
	return nearest, edits
}
