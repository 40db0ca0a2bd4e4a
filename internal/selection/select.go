package selection

import (
	"context"
	"slices"

	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

const (
	// OfferAll is the most skills that are offered without choosing among them.
	OfferAll = 15
	// DefaultMax is how many are offered beyond that.
	DefaultMax = 8
)

// Places are shared out like seats among parties: each source ranks skills, and its nth has the
// claim votes/n. Of 8 places the message always fills at least 4, and the skills in use 3.
const (
	messageVotes  = 1
	inUseVotes    = 0.7
	earlierVotes  = 0.45 // for the previous message; the kth before this one has a kth of it
	priorityVotes = 1e-6 // only places that nothing else wants
	maxEarlier    = 3
)

// Query is the state of a conversation.
type Query struct {
	Message string
	// Earlier holds the user's previous messages, newest first.
	Earlier []string
	// InUse names the skills called or found lately, newest first.
	InUse []string
	// Allow says which skills may be offered; all if nil.
	Allow func(*skill.Manifest) bool
	// Max is how many to choose; DefaultMax if zero.
	Max int
}

// Select names the skills to offer, sorted so that prompt caches hit. Up to OfferAll allowed
// skills, or q.Max if that is more, are all named. Beyond that it names at most q.Max and reports
// partial: the model then needs a way to Search for the rest.
func (x *Index) Select(ctx context.Context, q Query) (names []string, partial bool) {
	if q.Max <= 0 {
		q.Max = DefaultMax
	}
	allow := x.filter(q.Allow)
	for i, m := range x.skills {
		if !allow(i) {
			continue
		}
		if len(names) == max(OfferAll, q.Max) {
			return x.choose(ctx, q, allow), true
		}
		names = append(names, m.Name)
	}
	return names, false
}

func (x *Index) choose(ctx context.Context, q Query, allow func(int) bool) []string {
	claims := make([]float32, len(x.skills))
	nominate := func(votes float32, ranked []int) {
		for n, i := range ranked {
			claims[i] = max(claims[i], votes/float32(n+1))
		}
	}
	best := func(text string, meaning vector) []int {
		return rank.Top(x.score(parse(text), x.similarities(text, meaning), allow), q.Max, allow)
	}

	nominate(messageVotes, best(q.Message, x.vectors.query(ctx, x, q.Message)))
	nominate(inUseVotes, x.positions(q.InUse, allow))
	for k, text := range q.Earlier[:min(len(q.Earlier), maxEarlier)] {
		nominate(earlierVotes/float32(k+1), best(text, x.vectors.remembered(text)))
	}
	nominate(priorityVotes, rank.Top(x.priorities, q.Max, allow))

	chosen := rank.Top(claims, q.Max, nil)
	slices.Sort(chosen)
	names := make([]string, len(chosen))
	for n, i := range chosen {
		names[n] = x.skills[i].Name
	}
	return names
}

// positions finds the named skills that exist and are allowed, each once.
func (x *Index) positions(names []string, allow func(int) bool) (found []int) {
	for _, name := range names {
		if i, ok := x.find(name); ok && allow(i) && !slices.Contains(found, i) {
			found = append(found, i)
		}
	}
	return found
}
