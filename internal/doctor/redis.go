package doctor

import (
	"context"
	"time"

	"github.com/skillbus/skillbus/internal/session/store"
)

func checkRedis(ctx context.Context, url string) Finding {
	client, err := store.Redis(url)
	if err != nil {
		return found(Fail, "redis", "%v", err).fix("Correct REDIS_URL.")
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	// A replica or a full server answers a ping, so only a write tells.
	switch err := client.Set(ctx, "skillbus:doctor", "", time.Second).Err(); {
	case err == nil:
		return found(OK, "redis", "it takes writes")
	case url == "":
		return found(Warn, "redis", "REDIS_URL is not set, and the default fails: %v", err).fix(
			"Set REDIS_URL as the agent workers have it. `skillbus dev` has a Redis of its own, and needs none.")
	default:
		return found(Fail, "redis", "%v", err).fix(
			"Start Redis, or correct REDIS_URL and its password. Until then sessions load from the journal, more slowly.")
	}
}
