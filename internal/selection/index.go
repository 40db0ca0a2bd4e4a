// Package selection chooses which skills a model is offered, and words each one for it.
// docs/selection.md explains the ranking.
package selection

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

// Index ranks a fixed set of skills. It is safe for concurrent use.
type Index struct {
	skills      []*skill.Manifest // by name
	tools       []func() chat.Tool
	lexical     func() *rank.Index
	priorities  []float32 // squeezed into -1..1
	prioritized []int     // where they are not 0

	vectors   *Vectors
	embedded  atomic.Pointer[matrix] // a vector for each skill; nil until all are there
	embedding atomic.Bool
	compared  *lru.Cache[digest, []float32] // each recent message with every skill
}

// New indexes skills, one for each name. It leaves the work to first use or to the background,
// so the manifests must not change afterwards. With nil vectors, only words are compared.
func New(skills []*skill.Manifest, vectors *Vectors) *Index {
	x := &Index{skills: slices.Clone(skills), vectors: vectors, tools: make([]func() chat.Tool, len(skills))}
	slices.SortFunc(x.skills, func(a, b *skill.Manifest) int { return cmp.Compare(a.Name, b.Name) })
	for i, m := range x.skills {
		x.tools[i] = sync.OnceValue(func() chat.Tool { return Export(m) })
		x.priorities = append(x.priorities, float32(m.Priority/(1+math.Abs(m.Priority))))
		if m.Priority != 0 {
			x.prioritized = append(x.prioritized, i)
		}
	}
	x.compared, _ = lru.New[digest, []float32](cachedQueries) // fails only for a size below 1
	x.lexical = sync.OnceValue(func() *rank.Index { return indexWords(x.skills) })
	if vectors != nil && len(skills) > OfferAll {
		vectors.start(x)
	}
	return x
}

// Tool returns the skill as the model is shown it, or the zero Tool for an unknown name.
func (x *Index) Tool(name string) chat.Tool {
	if i, ok := x.find(name); ok {
		return x.tools[i]()
	}
	return chat.Tool{}
}

// Prepare embeds the skills and a message, however long that takes, and fails if the endpoint does.
// A measurement calls it first, so that its figure is never a blend of two methods.
func (x *Index) Prepare(ctx context.Context, message string) error {
	if err := x.vectors.Wait(ctx, x); err != nil {
		return err
	}
	return x.vectors.remember(ctx, message)
}

func (x *Index) find(name string) (int, bool) {
	return slices.BinarySearchFunc(x.skills, name, func(m *skill.Manifest, name string) int { return cmp.Compare(m.Name, name) })
}

// filter restates allow, which may be nil, by position.
func (x *Index) filter(allow func(*skill.Manifest) bool) func(int) bool {
	return func(i int) bool { return allow == nil || allow(x.skills[i]) }
}
