package selection

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillbus/skillbus/skill"
)

var quiet = slog.New(slog.DiscardHandler)

type embedFunc func(ctx context.Context, text string) ([]float32, error)

func (f embedFunc) Embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	for _, text := range texts {
		v, err := f(ctx, text)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, v)
	}
	return vectors, nil
}

func randomVectors(context.Context, string) ([]float32, error) {
	v := make([]float32, 384)
	for i := range v {
		v[i] = rand.Float32()
	}
	return v, nil
}

// endpoint knows one thing: that an umbrella has to do with a forecast.
type endpoint struct {
	texts atomic.Int32
	fault atomic.Pointer[embedFunc]
}

func (e *endpoint) embed(ctx context.Context, text string) ([]float32, error) {
	e.texts.Add(1)
	if fault := e.fault.Load(); fault != nil {
		return (*fault)(ctx, text)
	}
	if strings.Contains(text, "umbrella") || strings.Contains(text, "forecast") {
		return []float32{3, 0}, nil
	}
	return []float32{0, 2}, nil
}

func best(t *testing.T, x *Index, message string) string {
	names, _ := x.Select(t.Context(), Query{Message: message, Max: 1})
	return strings.Join(names, " ")
}

func TestEachTextIsEmbeddedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e endpoint
		vectors := NewVectors(embedFunc(e.embed), quiet)
		New(catalog(), vectors)
		x := New(catalog(&skill.Manifest{Name: "added"}), vectors)
		synctest.Wait()
		if got := x.Search(t.Context(), "umbrella", nil, 1); got[0].Name != "weather" || got[0].Similarity != 1 {
			t.Errorf("found %+v; want weather, by meaning", got)
		}
		if names, _ := x.Select(t.Context(), Query{Message: "bill", Earlier: []string{"umbrella"}}); !slices.Contains(names, "weather") {
			t.Errorf("offered %v; want weather, by the earlier message's meaning", names)
		}
		best(t, x, "umbrella")
		if got, want := int(e.texts.Load()), len(x.skills)+2; got != want {
			t.Errorf("embedded %d texts; want %d", got, want)
		}
	})
}

func TestSelectionOutlastsTheEndpoint(t *testing.T) {
	for name, fault := range map[string]embedFunc{
		"down":         func(context.Context, string) ([]float32, error) { return nil, errors.New("refused") },
		"hung":         func(ctx context.Context, _ string) ([]float32, error) { <-ctx.Done(); return nil, ctx.Err() },
		"empty":        func(context.Context, string) ([]float32, error) { return nil, nil },
		"not a number": func(context.Context, string) ([]float32, error) { return []float32{1, float32(math.NaN())}, nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var e endpoint
				e.fault.Store(&fault)
				x := New(catalog(), NewVectors(embedFunc(e.embed), quiet))
				if got := best(t, x, "flight"); got != "book_flight" {
					t.Errorf("with no skill embedded: %q", got)
				}
				if x.Prepare(t.Context(), "flight") == nil {
					t.Error("Prepare hid the fault")
				}

				e.fault.Store(nil)
				time.Sleep(requestTimeout + 2*pause)
				best(t, x, "anything")
				synctest.Wait()
				if got := best(t, x, "umbrella"); got != "weather" {
					t.Errorf("after the endpoint came back: %q", got)
				}

				e.fault.Store(&fault)
				start, before := time.Now(), e.texts.Load()
				for range 10 {
					if got := best(t, x, "flight"); got != "book_flight" {
						t.Errorf("with the message not embedded: %q", got)
					}
				}
				if tries, took := e.texts.Load()-before, time.Since(start); tries != failuresToPause || took > failuresToPause*queryTimeout {
					t.Errorf("tried %d times and waited %v", tries, took)
				}
			})
		})
	}
}

func TestVectorOfAnotherModelIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e endpoint
		x := New(catalog(), NewVectors(embedFunc(e.embed), quiet))
		synctest.Wait()
		e.fault.Store(new(embedFunc(randomVectors)))
		if got := x.Search(t.Context(), "flight", nil, 5); len(got) != 1 || got[0].Similarity != 0 {
			t.Errorf("found %+v; want book_flight alone, by its words", got)
		}
	})
}
