package rank

import "slices"

// Query is the distinct terms of a text.
type Query struct {
	terms []queryTerm
}

type queryTerm struct {
	text     string
	fragment bool
}

// weight makes a fragment weaker evidence than a word.
func (t queryTerm) weight() float32 {
	if t.fragment {
		return 0.5
	}
	return 1
}

// Parse makes a query of text.
func Parse(text string) Query {
	var q Query
	seen := map[string]int{}
	new(Analyzer).terms(text, func(term string, fragment bool) {
		if i, ok := seen[term]; ok {
			q.terms[i].fragment = q.terms[i].fragment && fragment
			return
		}
		seen[term] = len(q.terms)
		q.terms = append(q.terms, queryTerm{term, fragment})
	})
	return q
}

// Strict returns q with whole words only. Their prefixes and single Chinese characters
// find related words, but are too weak to say that a text is about the query.
func (q Query) Strict() Query {
	return Query{slices.DeleteFunc(slices.Clone(q.terms), func(t queryTerm) bool { return t.fragment })}
}
