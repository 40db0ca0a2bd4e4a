package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// An object is stored in chunks under its session's subject and named by its hash. Unlike in a
// NATS object bucket, erasing a session then finds them all, and a read needs no consumer.

func objectName(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// PutObject stores a payload that is too large for a message, and returns its name.
func (b *Bus) PutObject(ctx context.Context, s wire.Session, data []byte) (string, error) {
	name, n := objectName(data), 0
	for chunk := range slices.Chunk(data, b.MaxBody()) {
		if _, err := b.Objects.Publish(ctx, topicObject.Subject(s.App, s.ID, name, strconv.Itoa(n)), nil, chunk); err != nil {
			return "", err
		}
		n++
	}
	return name, nil
}

// GetObject returns a session's object, or [ErrNotFound] if any of it is missing.
func (b *Bus) GetObject(ctx context.Context, s wire.Session, name string) ([]byte, error) {
	return assemble(ctx, s, name, b.Objects.Last)
}

// FetchObject is GetObject for a caller. It names each chunk in the subject of its request, so
// NATS can confine an app to its own objects. Any replica may answer, and one may be a moment behind.
func (b *Bus) FetchObject(ctx context.Context, s wire.Session, name string) ([]byte, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxElapsedTime(replicaLag))
	return backoff.RetryWithData(func() ([]byte, error) {
		data, err := assemble(ctx, s, name, b.Objects.lastOnAnyReplica)
		if err != nil && !errors.Is(err, ErrNotFound) {
			err = backoff.Permanent(err)
		}
		return data, err
	}, backoff.WithContext(pauses, ctx))
}

// replicaLag is how long FetchObject looks for what a replica does not have yet.
const replicaLag = 500 * time.Millisecond

func assemble(ctx context.Context, s wire.Session, name string, read func(context.Context, string) (*Stored, error)) ([]byte, error) {
	if err := event.CheckName("object", name); err != nil {
		return nil, err
	}
	var data []byte
	for n := 0; ; n++ {
		chunk, err := read(ctx, topicObject.Subject(s.App, s.ID, name, strconv.Itoa(n)))
		if errors.Is(err, ErrNotFound) && objectName(data) == name {
			return data, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read object %s: %w", name, err)
		}
		data = append(data, chunk.Data...)
	}
}

// PurgeObjects removes what a session stored up to t.
func (b *Bus) PurgeObjects(ctx context.Context, s wire.Session, t time.Time) error {
	return b.Objects.RemoveUntil(ctx, topicObject.Subject(s.App, s.ID, ">"), t)
}
