package evaluate

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/skillbus/skillbus/internal/model"
)

// pace keeps to an endpoint's requests_per_minute with no broker to count in.
type pace struct{ limiter *rate.Limiter }

func pacer(perMinute int) model.Limiter {
	if perMinute == 0 {
		return nil
	}
	return pace{rate.NewLimiter(rate.Limit(perMinute)/60, 1)}
}

func (p pace) Wait(ctx context.Context, _ *model.Endpoint, _ bool) error { return p.limiter.Wait(ctx) }
