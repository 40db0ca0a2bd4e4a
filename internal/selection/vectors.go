package selection

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/sony/gobreaker/v2"
)

const (
	queryTimeout   = 500 * time.Millisecond // a turn waits for this
	requestTimeout = time.Minute
	batchSize      = 32

	failuresToPause = 3
	pause           = 15 * time.Second

	cachedSkills  = 20_000
	cachedQueries = 1024
)

// Embedder gives one vector for each text.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Vectors holds embeddings across indexes, so that each skill is embedded once.
// A nil *Vectors stands for no embeddings.
type Vectors struct {
	embedder Embedder
	log      *slog.Logger
	breaker  *gobreaker.CircuitBreaker[[]vector]
	skills   *lru.Cache[string, vector]
	queries  *lru.Cache[digest, vector]
	// turn lets one index embed at a time, so that the next finds their common skills done.
	turn chan struct{}
}

// digest stands for a message in a cache, where its text would outlast an erasure.
type digest [sha256.Size]byte

func digestOf(message string) digest { return sha256.Sum256([]byte(ends(message, maxEmbedBytes))) }

// NewVectors returns an empty store that fills itself from e.
func NewVectors(e Embedder, log *slog.Logger) *Vectors {
	v := &Vectors{embedder: e, log: log, turn: make(chan struct{}, 1)}
	v.skills, _ = lru.New[string, vector](cachedSkills) // fails only for a size below 1
	v.queries, _ = lru.New[digest, vector](cachedQueries)
	v.breaker = gobreaker.NewCircuitBreaker[[]vector](gobreaker.Settings{
		Timeout:     pause,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToPause },
		IsExcluded:  func(err error) bool { return errors.Is(err, context.Canceled) },
	})
	return v
}

// Wait embeds those of x's skills that still need it, and returns when x ranks by meaning too.
func (v *Vectors) Wait(ctx context.Context, x *Index) error {
	if v == nil || x.embedded.Load() != nil {
		return nil
	}
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	all, texts := make([]vector, len(x.skills)), make([]string, len(x.skills))
	var missing []int
	for i, m := range x.skills {
		texts[i] = gist(m)
		if all[i], _ = v.skills.Get(texts[i]); all[i] == nil {
			missing = append(missing, i)
		}
	}
	for batch := range slices.Chunk(missing, batchSize) {
		var input []string
		for _, i := range batch {
			input = append(input, texts[i])
		}
		vectors, err := v.embed(ctx, input)
		if err != nil {
			return fmt.Errorf("embed the skills: %w", err)
		}
		for n, i := range batch {
			all[i] = vectors[n]
			v.skills.Add(texts[i], vectors[n])
		}
	}
	if slices.ContainsFunc(all, func(each vector) bool { return len(each) != len(all[0]) }) {
		v.skills.Purge()
		return errors.New("embed the skills: the vectors differ in length; has the model changed?")
	}
	x.embedded.Store(pack(all))
	return nil
}

// start runs Wait in the background, unless it is running or the endpoint is being left alone.
func (v *Vectors) start(x *Index) {
	if v.breaker.State() == gobreaker.StateOpen || !x.embedding.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer x.embedding.Store(false)
		v.warn(v.Wait(context.Background(), x))
	}()
}

// query returns the vector of a message, or nil if x cannot use one or none comes in time.
func (v *Vectors) query(ctx context.Context, x *Index, message string) vector {
	if v == nil {
		return nil
	}
	if x.embedded.Load() == nil {
		v.start(x)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	v.warn(v.remember(ctx, message))
	return v.remembered(message)
}

// remember makes sure that a message's vector is cached.
func (v *Vectors) remember(ctx context.Context, message string) error {
	text := ends(message, maxEmbedBytes)
	if v == nil || strings.TrimSpace(text) == "" || v.queries.Contains(digestOf(message)) {
		return nil
	}
	vectors, err := v.embed(ctx, []string{text})
	if err != nil {
		return fmt.Errorf("embed the message: %w", err)
	}
	v.queries.Add(digestOf(message), vectors[0])
	return nil
}

func (v *Vectors) remembered(message string) vector {
	if v == nil {
		return nil
	}
	cached, _ := v.queries.Get(digestOf(message))
	return cached
}

func (v *Vectors) embed(ctx context.Context, texts []string) ([]vector, error) {
	return v.breaker.Execute(func() ([]vector, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		raw, err := v.embedder.Embed(ctx, texts)
		if err != nil {
			return nil, err
		}
		if len(raw) != len(texts) {
			return nil, fmt.Errorf("got %d vectors for %d texts", len(raw), len(texts))
		}
		vectors := make([]vector, len(raw))
		for i := range raw {
			if vectors[i], err = unit(raw[i]); err != nil {
				return nil, err
			}
		}
		return vectors, nil
	})
}

func (v *Vectors) warn(err error) {
	paused := errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests)
	if err != nil && !paused && !errors.Is(err, context.Canceled) {
		v.log.Warn("selecting skills without embeddings", "error", err)
	}
}
