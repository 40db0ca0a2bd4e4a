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

// Strict returns q without the single characters of its Chinese and Japanese words.
// Those find related words, but also match nearly any text a little.
func (q Query) Strict() Query {
	return Query{slices.DeleteFunc(slices.Clone(q.terms), func(t queryTerm) bool { return t.fragment })}
}
