package selection

import (
	"context"

	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

const (
	// meaningShare is the part of a score that embeddings decide, when there are any.
	meaningShare = 2.0 / 3
	// priorityReach is the most that a priority raises or lowers a score, as a share of it.
	priorityReach = 0.25
	tiny          = 1e-6 // keeps a divisor above zero
)

// Match is a skill that fits a text, and why.
type Match struct {
	Name string `json:"name"`
	// Score orders the matches of one search. It means nothing across searches.
	Score float32 `json:"score"`
	// Terms are the stems that the text shares with the skill, weightiest first.
	Terms []rank.Term `json:"terms,omitempty"`
	// Similarity is the cosine of the two embeddings, or zero if they were not compared.
	Similarity float32 `json:"similarity,omitempty"`
	Priority   float64 `json:"priority,omitempty"`
}

// Search returns up to n skills that fit text, best first. A nil allow allows all.
func (x *Index) Search(ctx context.Context, text string, allow func(*skill.Manifest) bool, n int) []Match {
	words, meaning, allowed := parse(text), x.vectors.query(ctx, x, text), x.filter(allow)
	scores, embedded := x.score(words, meaning, allowed), x.comparable(meaning)
	var matches []Match
	for _, i := range rank.Top(scores, n, allowed) {
		match := Match{Name: x.skills[i].Name, Score: scores[i], Terms: x.lexical().Explain(words, i), Priority: x.skills[i].Priority}
		if embedded != nil {
			match.Similarity = meaning.dot(embedded[i])
		}
		matches = append(matches, match)
	}
	return matches
}

func (x *Index) score(words rank.Query, meaning vector, allow func(int) bool) []float32 {
	scores := x.lexical().Scores(words)
	if embedded := x.comparable(meaning); embedded != nil {
		fuse(scores, meaning, embedded, allow)
	}
	for i, priority := range x.priorities {
		scores[i] *= 1 + priorityReach*priority
	}
	return scores
}

// comparable returns the skills' vectors, if they are ready and of meaning's kind.
func (x *Index) comparable(meaning vector) []vector {
	if embedded := x.embedded.Load(); embedded != nil && len(*embedded) > 0 && len((*embedded)[0]) == len(meaning) {
		return *embedded
	}
	return nil
}

// fuse blends closeness of meaning into the word scores. Both are first stretched to 0..1 over the
// allowed skills, since each embedding model has its own range of cosines.
func fuse(scores []float32, meaning vector, embedded []vector, allow func(int) bool) {
	similarities := make([]float32, len(scores))
	best, nearest, farthest := float32(tiny), float32(-1), float32(1)
	for i, score := range scores {
		if allow(i) {
			similarities[i] = meaning.dot(embedded[i])
			best, nearest, farthest = max(best, score), max(nearest, similarities[i]), min(farthest, similarities[i])
		}
	}
	for i, score := range scores {
		closeness := (similarities[i] - farthest + tiny) / (nearest - farthest + tiny)
		scores[i] = meaningShare*closeness + (1-meaningShare)*score/best
	}
}
