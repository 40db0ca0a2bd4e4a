// Package rank scores documents against a query by the words that they share, with BM25F.
// It stems English, splits identifiers, and reads Chinese and Japanese as pairs of characters.
package rank

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// BM25's customary constants.
const (
	k1 = 1.2  // how soon more of the same term stops counting
	b  = 0.75 // how much a long field is discounted
)

// Field is one part of every document, such as its title. An index has at most 16.
type Field struct {
	Name string
	// Weight is how many times a term counts when it is in this field.
	Weight float64
}

// Document holds the terms of each field. It can go into any number of indexes.
type Document [][]string

// Document analyzes one text for each field.
func (a *Analyzer) Document(texts ...string) Document {
	doc := make(Document, len(texts))
	for i, text := range texts {
		a.terms(text, func(term string, _ bool) { doc[i] = append(doc[i], term) })
	}
	return doc
}

// Index is immutable and safe for concurrent use. It knows a document by its position.
type Index struct {
	fields   []Field
	size     int
	postings map[string][]posting // each in document order
}

type posting struct {
	doc    int32
	score  float32
	fields uint16 // a bit for each field that holds the term
}

// New indexes docs.
func New(fields []Field, docs []Document) *Index {
	x := &Index{fields: fields, size: len(docs), postings: map[string][]posting{}}
	typical := typicalLengths(len(fields), docs)
	for d, doc := range docs {
		for f, terms := range doc {
			count := float32(fields[f].Weight / (1 - b + b*float64(len(terms))/typical[f]))
			for _, term := range terms {
				list := x.postings[term]
				if len(list) == 0 || list[len(list)-1].doc != int32(d) {
					list = append(list, posting{doc: int32(d)})
					x.postings[term] = list
				}
				list[len(list)-1].score += count
				list[len(list)-1].fields |= 1 << f
			}
		}
	}
	// Each count becomes a finished score, so that a query only adds.
	for _, list := range x.postings {
		n := float64(len(list))
		rarity := float32(math.Log(1 + (float64(len(docs))-n+0.5)/(n+0.5)))
		for i, p := range list {
			list[i].score = rarity * p.score * (k1 + 1) / (p.score + k1)
		}
	}
	return x
}

// typicalLengths averages over the documents that have each field, so that a rare field is not
// taken for a long one.
func typicalLengths(fields int, docs []Document) []float64 {
	lengths, counts := make([]float64, fields), make([]float64, fields)
	for _, doc := range docs {
		for f, terms := range doc {
			if len(terms) > 0 {
				counts[f]++
				lengths[f] += (float64(len(terms)) - lengths[f]) / counts[f]
			}
		}
	}
	return lengths
}

// Scores gives each document's score, which is zero if it shares no term with q.
func (x *Index) Scores(q Query) []float32 {
	scores := make([]float32, x.size)
	for _, term := range q.terms {
		weight := term.weight()
		for _, p := range x.postings[term.text] {
			scores[p.doc] += weight * p.score
		}
	}
	return scores
}

// Term is one term's share of a score.
type Term struct {
	Term   string   `json:"term"`
	Score  float32  `json:"score"`
	Fields []string `json:"fields"`
}

// Explain splits a document's score by term, largest first.
func (x *Index) Explain(q Query, doc int) []Term {
	var terms []Term
	for _, term := range q.terms {
		list := x.postings[term.text]
		i, found := slices.BinarySearchFunc(list, int32(doc), func(p posting, doc int32) int { return cmp.Compare(p.doc, doc) })
		if !found {
			continue
		}
		share := Term{Term: term.text, Score: term.weight() * list[i].score}
		for f, field := range x.fields {
			if list[i].fields&(1<<f) != 0 {
				share.Fields = append(share.Fields, field.Name)
			}
		}
		terms = append(terms, share)
	}
	slices.SortStableFunc(terms, func(a, b Term) int { return cmp.Compare(b.Score, a.Score) })
	return terms
}

// Top returns the positions of the n highest scores above zero, best first; the earlier wins a tie.
// It skips those that allow, if not nil, refuses.
func Top(scores []float32, n int, allow func(int) bool) []int {
	if n <= 0 {
		return nil
	}
	var top []int
	var floor float32
	for i, score := range scores {
		if score <= floor || allow != nil && !allow(i) {
			continue
		}
		at := sort.Search(len(top), func(j int) bool { return scores[top[j]] < score })
		if top = slices.Insert(top, at, i); len(top) >= n {
			top = top[:n]
			floor = scores[top[n-1]]
		}
	}
	return top
}
