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

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// An object is stored in chunks under its session's subject and named by its hash. Unlike in a
// NATS object bucket, erasing a session is then one purge, and a read needs no consumer.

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
	if err := event.CheckName("object", name); err != nil {
		return nil, err
	}
	var data []byte
	for n := 0; ; n++ {
		chunk, err := b.Objects.Last(ctx, topicObject.Subject(s.App, s.ID, name, strconv.Itoa(n)))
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
	return b.Objects.PurgeUntil(ctx, topicObject.Subject(s.App, s.ID, ">"), t)
}
