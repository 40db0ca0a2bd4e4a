// Package searchdocs is the skill that searches a folder of Markdown.
package searchdocs

import (
	"context"
	"fmt"
	"strings"

	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

const (
	defaultLimit = 3
	maxSkipped   = 5
)

type input struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty"`
}

type output struct {
	Matches []match  `json:"matches" jsonschema:"Best first"`
	Skipped []string `json:"skipped,omitempty" jsonschema:"Some files that could not be searched, each with the reason"`
}

type match struct {
	File    string `json:"file"`
	Line    int    `json:"line" jsonschema:"The line of the snippet that fits the query best"`
	Heading string `json:"heading"`
	Snippet string `json:"snippet"`
}

// New returns the skill. It searches dir, or a sample handbook if dir is empty.
func New(dir string) skill.Builtin {
	return skill.Func("search_docs", (&folder{dir: dir}).search)
}

func (f *folder) search(ctx context.Context, call *skill.Call, in input) (output, error) {
	if strings.TrimSpace(in.Query) == "" {
		return output{}, skill.Errorf(skill.InputInvalid, "the query is blank")
	}
	if in.Limit <= 0 {
		in.Limit = defaultLimit
	}
	docs, err := f.current(ctx)
	if err != nil {
		return output{}, err
	}
	query := rank.Parse(in.Query)
	wholeWords := docs.index.Scores(query.Strict())
	out := output{Matches: []match{}, Skipped: docs.skipped[:min(len(docs.skipped), maxSkipped)]}
	for _, i := range rank.Top(docs.index.Scores(query), in.Limit, func(i int) bool { return wholeWords[i] > 0 }) {
		p := docs.passages[i]
		out.Matches = append(out.Matches, match{File: p.file, Line: p.bestLine(query), Heading: p.heading, Snippet: p.text})
	}
	switch {
	case len(docs.passages) == 0:
		call.SetSummary("Nothing matches: the folder holds no readable Markdown.")
	case len(out.Matches) == 0:
		call.SetSummary("Nothing in the documents matches. Try other words, or say that the documents do not cover it.")
	default:
		call.SetSummary(fmt.Sprintf("The best match is in %s, line %d.", out.Matches[0].File, out.Matches[0].Line))
	}
	return out, nil
}

func (p *passage) bestLine(query rank.Query) int {
	var analyzer rank.Analyzer
	var lines []rank.Document
	for line := range strings.Lines(p.text) {
		lines = append(lines, analyzer.Document(line))
	}
	if best := rank.Top(rank.New(fields[:1], lines).Scores(query), 1, nil); best != nil {
		return p.line + best[0]
	}
	return p.line
}
