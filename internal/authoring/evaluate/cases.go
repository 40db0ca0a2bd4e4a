package evaluate

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonl"
	"github.com/skillbus/skillbus/internal/yamlfile"
)

// Case is a message and the skills that it needs, which may be none.
type Case struct {
	Message string   `json:"message"`
	Skills  []string `json:"skills"`
}

// Read reads a case from each line. A skill that the agent lacks is an error, not a miss.
func (a *Agent) Read(file string, r io.Reader) (cases []Case, err error) {
	for line, err := range jsonl.Lines(file, r) {
		var c Case
		if err == nil {
			err = line.Decode(&c)
		}
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(c.Message) == "" || c.Skills == nil {
			return nil, line.Errorf(`want {"message": "…", "skills": ["NAME"]}, with [] if the message needs no skill`)
		}
		for _, name := range c.Skills {
			if !slices.Contains(a.allowed, name) {
				nearest, _ := yamlfile.Nearest(name, a.allowed)
				return nil, line.Errorf("the agent has no live skill %.64q; did you mean %s?", name, nearest)
			}
		}
		c.Skills = distinct(c.Skills)
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s has no cases", file)
	}
	return cases, nil
}

// Share is Count out of Of.
type Share struct {
	Count int `json:"count"`
	Of    int `json:"of"`
	// Rate is their ratio, and 0 if Of is.
	Rate float64 `json:"rate"`
}

func (s *Share) add(counts bool) {
	if s.Of++; counts {
		s.Count++
	}
	s.Rate = float64(s.Count) / float64(s.Of)
}

func (s Share) String() string {
	if s.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.3f (%d of %d)", s.Rate, s.Count, s.Of)
}

// Miss is a case and the skills that it got instead.
type Miss struct {
	Case
	Got []string `json:"got"`
}

// Selection is how well skills are selected.
type Selection struct {
	Skills     int  `json:"skills"`
	Embeddings bool `json:"embeddings"`
	// Recall counts the cases that were offered all they need, out of those that need any.
	Recall Share  `json:"recall"`
	Misses []Miss `json:"misses"`
}

// Select measures selection alone, which needs no chat model.
func (a *Agent) Select(ctx context.Context, cases []Case) (Selection, error) {
	s := Selection{Skills: len(a.allowed), Embeddings: a.config.Embeddings != nil, Misses: []Miss{}}
	for _, c := range cases {
		if len(c.Skills) == 0 {
			continue
		}
		names, _, err := a.offer(ctx, c.Message, false)
		if err != nil {
			return Selection{}, err
		}
		missed := len(without(c.Skills, names)) > 0
		if s.Recall.add(!missed); missed {
			s.Misses = append(s.Misses, Miss{c, distinct(names)})
		}
	}
	return s, nil
}

func distinct(names []string) []string {
	sorted := append([]string{}, names...)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
