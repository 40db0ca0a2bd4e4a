package evaluate

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/skill"
)

// Overlap is a pair of skills that are described alike.
type Overlap struct {
	Skills [2]string `json:"skills"`
	// Score is how well each one's words find the other, from 0 to 1, where 1 is as well as they find itself.
	Score float32 `json:"score"`
	// Words are the weightiest stems that they share.
	Words []string `json:"words"`
	// ToldApart is set if one's not_for names the other.
	ToldApart bool `json:"told_apart"`
}

const (
	neighbours  = 10 // of each skill
	sharedWords = 6
)

// Overlaps lists the pairs whose score is at least threshold, highest first.
func Overlaps(ctx context.Context, skills []*skill.Manifest, threshold float32) []Overlap {
	plain, byName := make([]*skill.Manifest, len(skills)), map[string]*skill.Manifest{}
	for i, m := range skills {
		copied := *m
		copied.Priority = 0 // it says nothing of likeness
		plain[i], byName[m.Name] = &copied, m
	}
	index, pairs := selection.New(plain, nil), map[[2]string]Overlap{}
	for _, m := range plain {
		// A name is left out, as it would tell apart even two skills of one description.
		text := strings.Join(slices.Concat([]string{m.Summary, m.Description}, m.Triggers, m.Aliases), "\n")
		matches := index.Search(ctx, text, nil, neighbours+1)
		for _, match := range matches {
			if match.Name == m.Name {
				continue
			}
			key := [2]string{min(m.Name, match.Name), max(m.Name, match.Name)}
			pair := Overlap{Skills: key, Score: pairs[key].Score + match.Score/matches[0].Score/2, Words: []string{},
				ToldApart: names(m.NotFor, match.Name) || names(byName[match.Name].NotFor, m.Name)}
			for _, term := range match.Terms {
				if !strings.HasSuffix(term.Term, "*") && len(pair.Words) < sharedWords {
					pair.Words = append(pair.Words, term.Term)
				}
			}
			pairs[key] = pair
		}
	}
	found := []Overlap{}
	for _, pair := range pairs {
		if pair.Score >= threshold {
			found = append(found, pair)
		}
	}
	slices.SortFunc(found, func(a, b Overlap) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), slices.Compare(a.Skills[:], b.Skills[:]))
	})
	return found
}

var identifier = regexp.MustCompile(`[\w-]+`)

func names(text, name string) bool { return slices.Contains(identifier.FindAllString(text, -1), name) }
