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
	words, allowed := parse(text), x.filter(allow)
	similarities := x.similarities(text, x.vectors.query(ctx, x, text))
	scores := x.score(words, similarities, allowed)
	var matches []Match
	for _, i := range rank.Top(scores, n, allowed) {
		match := Match{Name: x.skills[i].Name, Score: scores[i], Terms: x.lexical().Explain(words, i), Priority: x.skills[i].Priority}
		if similarities != nil {
			match.Similarity = similarities[i]
		}
		matches = append(matches, match)
	}
	return matches
}

func (x *Index) score(words rank.Query, similarities []float32, allow func(int) bool) []float32 {
	scores := x.lexical().Scores(words)
	if similarities != nil {
		fuse(scores, similarities, allow)
	}
	for _, i := range x.prioritized {
		scores[i] *= 1 + priorityReach*x.priorities[i]
	}
	return scores
}

// similarities compares a text's meaning with each skill's, if both are there and of one kind.
// That is most of a selection's work, so it is kept for the later rounds and turns that look back at the text.
func (x *Index) similarities(text string, meaning vector) []float32 {
	embedded := x.embedded.Load()
	if embedded == nil || meaning == nil || embedded.length != len(meaning) {
		return nil
	}
	key := digestOf(text)
	similarities, known := x.compared.Get(key)
	if !known {
		similarities = embedded.cosines(meaning)
		x.compared.Add(key, similarities)
	}
	return similarities
}

// fuse blends closeness of meaning into the word scores. Both are first stretched to 0..1 over the
// allowed skills, since each embedding model has its own range of cosines.
func fuse(scores, similarities []float32, allow func(int) bool) {
	best, nearest, farthest := float32(tiny), float32(-1), float32(1)
	for i, score := range scores {
		if s := similarities[i]; (score > best || s > nearest || s < farthest) && allow(i) { // allow is the costly part
			best, nearest, farthest = max(best, score), max(nearest, s), min(farthest, s)
		}
	}
	perMeaning, perWord := meaningShare/(nearest-farthest+tiny), (1-meaningShare)/best
	for i, score := range scores {
		scores[i] = perMeaning*(similarities[i]-farthest+tiny) + perWord*score
	}
}
