package think

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/prompt"
)

func (t *Thinker) tokensToday(app string) bus.Counter {
	return t.bus.Counter(time.Now(), 24*time.Hour, "tokens", app)
}

// overspent returns the error of an app that has used up its tokens_per_day, or nil.
func (t *Thinker) overspent(ctx context.Context, app string) *event.Error {
	limit := t.config.Apps[app].TokensPerDay
	if limit == 0 {
		return nil
	}
	var spent int64
	_ = bus.Persist(ctx, t.bus.Log, "cannot read an app's token count", func() (err error) {
		spent, err = t.tokensToday(app).Total(ctx)
		return err
	}) // it fails only when ctx ends, and then the model is not asked either
	if spent < limit {
		return nil
	}
	return &event.Error{Code: event.QuotaExceeded,
		Message: fmt.Sprintf("app %s has used its %d tokens for today; the count starts again at 00:00 UTC", app, limit)}
}

// complete asks an agent's models, and counts the tokens against the app.
func (t *Thinker) complete(ctx context.Context, app string, a *agent, r *model.Request) (model.Answer, error) {
	answer, err := a.chain.Complete(ctx, *r)
	if t.config.Apps[app].TokensPerDay == 0 {
		return answer, err
	}
	if answer.Usage.TotalTokens > 0 {
		t.spend(ctx, app, answer.Usage.TotalTokens)
	} else if err == nil || answer.Message.Text != "" { // the endpoint reports no usage, or was cut off before it did
		t.spend(ctx, app, prompt.Tokens(r.Messages...)+prompt.Tokens(answer.Message))
	}
	return answer, err
}

func (t *Thinker) spend(ctx context.Context, app string, tokens int) {
	// The tokens of a cancelled turn count too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if _, err := t.tokensToday(app).Add(ctx, int64(tokens)); err != nil {
		t.bus.Log.Warn("cannot add to an app's token count", "app", app, "error", err)
	}
}

// limiter shares each model's requests_per_minute among all workers. It counts in windows of
// about a second, so that a minute's allowance cannot go in one burst.
type limiter struct {
	bus *bus.Bus
	// lines holds a *line for each model.
	lines   sync.Map
	sparing sync.Mutex
}

// line is where one worker's requests to one model queue, so that only the first polls the counter.
type line struct {
	chat, low chan struct{}
}

func (l *limiter) Wait(ctx context.Context, e *model.Endpoint, low bool) error {
	stored, ok := l.lines.Load(e.Name)
	if !ok {
		stored, _ = l.lines.LoadOrStore(e.Name, &line{make(chan struct{}, 1), make(chan struct{}, 1)})
	}
	head := stored.(*line).chat
	if low {
		head = stored.(*line).low
	}
	select {
	case head <- struct{}{}:
		defer func() { <-head }()
	case <-ctx.Done():
		return ctx.Err()
	}
	allowance, window := pace(e)
	for {
		counter := l.requests(e, window)
		if low { // low requests get what chat has left when most of the window is over
			if err := sleepUntil(ctx, counter.Ends.Add(-window/4)); err != nil {
				return err
			}
		}
		if n, err := counter.Add(ctx, 1); err != nil || n <= allowance {
			return err
		}
		// The jitter keeps one worker from always being first.
		if err := sleepUntil(ctx, counter.Ends.Add(rand.N(window/50+1))); err != nil {
			return err
		}
	}
}

// spare takes a request from the first half of a window's allowance, if any is left. It never waits for room.
func (l *limiter) spare(ctx context.Context, e *model.Endpoint) bool {
	if e.RequestsPerMinute == 0 {
		return true
	}
	allowance, window := pace(e)
	// Looking first, one at a time, keeps a burst that is turned away from using the allowance up.
	l.sparing.Lock()
	defer l.sparing.Unlock()
	counter := l.requests(e, window)
	if used, err := counter.Total(ctx); err != nil || used >= allowance/2 {
		return false
	}
	_, err := counter.Add(ctx, 1)
	return err == nil
}

func pace(e *model.Endpoint) (allowance int64, window time.Duration) {
	allowance = int64(e.RequestsPerMinute+59) / 60
	return allowance, (time.Minute*time.Duration(allowance)/time.Duration(e.RequestsPerMinute) + time.Millisecond - 1).Truncate(time.Millisecond)
}

func (l *limiter) requests(e *model.Endpoint, window time.Duration) bus.Counter {
	return l.bus.Counter(time.Now(), window, "requests", e.BaseURL, e.Model)
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
