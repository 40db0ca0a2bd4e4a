package store

import (
	"cmp"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

func init() { logging.Disable() } // the library logs every failed dial; Snapshots logs an outage once

// Redis returns a client for a redis:// or rediss:// URL. With +sentinel or +cluster after the
// scheme, further addresses go in addr parameters. It does not connect, and never retries.
func Redis(url string) (redis.UniversalClient, error) {
	scheme, rest, _ := strings.Cut(cmp.Or(url, "redis://127.0.0.1:6379"), "://")
	scheme, kind, _ := strings.Cut(scheme, "+")
	switch url = scheme + "://" + rest; kind {
	case "":
		if o, err := redis.ParseURL(url); err == nil {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			return redis.NewClient(o), nil
		}
	case "sentinel":
		if o, err := redis.ParseFailoverURL(url); err == nil && o.MasterName != "" {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			return redis.NewFailoverClient(o), nil
		}
	case "cluster":
		if o, err := redis.ParseClusterURL(url); err == nil {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			return redis.NewClusterClient(o), nil
		}
	}
	// The library's own error may quote the password.
	return nil, errors.New("REDIS_URL must look like redis://:PASSWORD@HOST:6379/0, " +
		"redis+sentinel://HOST:26379?master_name=NAME or redis+cluster://HOST:6379?addr=HOST2:6379, with rediss for TLS")
}
