package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// PresenceLife is how long a worker counts as alive after its last heartbeat.
const PresenceLife = 6 * time.Second

// CatalogBucket opens the bucket of manifests and rollouts, creating it if it is missing.
func (b *Bus) CatalogBucket(ctx context.Context) (jetstream.KeyValue, error) {
	return b.bucket(ctx, jetstream.KeyValueConfig{Bucket: streamPrefix + "CATALOG"})
}

// WorkersBucket opens the bucket of heartbeats, creating it if it is missing.
func (b *Bus) WorkersBucket(ctx context.Context) (jetstream.KeyValue, error) {
	// Without the marker, watchers would not hear that a key has expired.
	return b.bucket(ctx, jetstream.KeyValueConfig{Bucket: streamPrefix + "WORKERS", TTL: PresenceLife, LimitMarkerTTL: time.Second})
}

func (b *Bus) bucket(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*answerWait)
	defer cancel()
	kv, err := b.JS.KeyValue(ctx, config.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		config.Replicas = b.replicas
		return b.JS.CreateKeyValue(ctx, config)
	}
	return kv, err
}
