package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	runsTopic bus.Topic = "completion" // <app>.<hash of the caller and the body>
	// retryWindow outlasts the three tries, of ten minutes each, that OpenAI's clients make.
	retryWindow = 30 * time.Minute
)

// runs tells a retry from a new request. OpenAI's clients name neither a session nor a request, and
// the same body may be a retry, a wish for another answer, or someone else's. Each chat completion
// is a run in a session of its own, and this stream lists the recent runs of each body. It holds no text.
type runs struct{ *bus.Stream }

func declareRuns(b *bus.Bus) runs {
	return runs{b.Declare("COMPLETIONS", jetstream.StreamConfig{Subjects: []string{runsTopic.Subject("*", "*")}, MaxAge: retryWindow})}
}

type run struct {
	Name     string `json:"name"`
	Answered bool   `json:"answered,omitempty"`

	// fresh is set if no earlier try can have begun the run.
	fresh bool
	// subject and seq are set if it matters whether the run was answered.
	subject string
	seq     uint64
}

// ofUser returns the user's last run of this body if the client says that it retries, or if that
// run's answer was never given. Otherwise it starts one.
func (s runs) ofUser(ctx context.Context, subject string, retry bool) (run, error) {
	for last := uint64(0); ; {
		r := run{Name: rand.Text(), fresh: true, subject: subject}
		var err error
		if r.seq, err = s.Swap(ctx, subject, last, wire.JSON(r)); !errors.Is(err, bus.ErrConflict) {
			return r, err
		}
		m, err := s.Last(ctx, subject)
		if errors.Is(err, bus.ErrNotFound) { // it has just expired
			last = 0
			continue
		}
		if err != nil {
			return run{}, err
		}
		earlier := run{subject: subject, seq: m.Sequence}
		if err := wire.Unmarshal(m.Data, &earlier); err != nil || retry || !earlier.Answered {
			return earlier, err
		}
		last = m.Sequence
	}
}

// ofAnyone starts a run, unless the client says that it retries. The same body may be another
// person's, so a retry that could belong to either of two runs is refused.
func (s runs) ofAnyone(ctx context.Context, subject string, retry bool) (r run, err error) {
	if retry {
		if r, err = s.only(ctx, subject); err != nil || r.Name != "" {
			return r, err
		}
	}
	r = run{Name: rand.Text(), fresh: true}
	_, err = s.Publish(ctx, subject, nil, wire.JSON(r))
	return r, err
}

func (s runs) only(ctx context.Context, subject string) (first run, err error) {
	for m, err := range s.Walk(ctx, subject, 0) {
		var each run
		if err == nil {
			err = wire.Unmarshal(m.Data, &each)
		}
		if err != nil {
			return run{}, err
		}
		if first.Name != "" && each != first {
			return run{}, refuse(http.StatusConflict, "retry_ambiguous", "this retry matches several recent requests, "+
				"so it was not run; set user, or send an Idempotency-Key header")
		}
		first = each
	}
	return first, nil
}

// answered makes the same body, from now on, a wish for another answer.
func (s runs) answered(ctx context.Context, r run) {
	if r.seq != 0 && !r.Answered && ctx.Err() == nil {
		r.Answered = true
		_, _ = s.Swap(ctx, r.subject, r.seq, wire.JSON(r)) // at worst, the user gets this answer once more
	}
}
