package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/skillbus/skillbus/internal/wire"
)

// Storage is the account's use of the disk, in bytes of one replica.
type Storage struct {
	Used int64
	// Limit is the account's own, or 0 if only the server's binds it.
	Limit    int64
	reserved int64
}

// Storage returns the account's present use.
func (b *Bus) Storage(ctx context.Context) (Storage, error) {
	account, err := b.JS.AccountInfo(ctx)
	if err != nil {
		return Storage{}, err
	}
	copies := int64(max(b.replicas, 1))
	if tier, ok := account.Tiers["R"+strconv.FormatInt(copies, 10)]; ok {
		return Storage{int64(tier.Store) / copies, max(tier.Limits.MaxStore, 0), int64(tier.ReservedStore)}, nil
	}
	return Storage{int64(account.Store) / copies, max(account.Limits.MaxStore, 0) / copies, int64(account.ReservedStore)}, nil
}

// Capacity returns how many bytes the account can store, to within a percent.
//
// NATS tells an account its own limit but not the server's. It does refuse a stream that asks to
// reserve more than the server has, so a dozen such questions find it.
func (b *Bus) Capacity(ctx context.Context) (int64, error) {
	s, err := b.Storage(ctx)
	if err != nil || s.Limit > 0 {
		return s.Limit, err
	}
	const least, most = 1 << 20, 1 << 50
	low, high := float64(least), float64(most)
	for high > 1.01*low {
		size := math.Sqrt(low * high)
		switch fits, err := b.couldReserve(ctx, int64(size)); {
		case err != nil:
			return 0, err
		case fits:
			low = size
		default:
			high = size
		}
	}
	switch {
	case low == least: // or a server that has just started has not told the cluster yet
		return 0, fmt.Errorf("%w: NATS has no storage that is not used or reserved", ErrFull)
	case b.Conn.ConnectedClusterName() != "": // a cluster offers only what is still unused
		return int64(low) + max(s.reserved, s.Used), nil
	}
	return int64(low) + s.reserved, nil
}

// couldReserve asks for five replicas, so that all but a large cluster refuse the stream whatever
// its size, and nothing is created. The reason that they give is the answer.
func (b *Bus) couldReserve(ctx context.Context, size int64) (bool, error) {
	const name = streamPrefix + "ROOM"
	_, err := b.JS.CreateStream(ctx, jetstream.StreamConfig{Name: name, MaxBytes: size, Replicas: 5})
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil, errors.Is(err, jetstream.ErrStreamNameAlreadyInUse):
		return true, errors.Join(err, b.JS.DeleteStream(ctx, name))
	case !refused, refusal.Code == 503:
		return false, err
	}
	return !strings.Contains(refusal.Description, "insufficient storage"), nil
}

// create makes the stream. Callers write to the inbox and the batch stream even while no worker
// watches the disk, so each of those may take only a small part of it.
func (s *Stream) create(ctx context.Context) (jetstream.Stream, error) {
	config := s.config
	if s == s.bus.Inbox || s == s.bus.Batches {
		capacity, err := s.bus.Capacity(ctx)
		if err != nil {
			return nil, err
		}
		config.MaxBytes = min(max(capacity/20, 1<<20), 1<<30)
	}
	stream, err := s.bus.JS.CreateStream(ctx, config)
	if errors.Is(err, nats.ErrNoResponders) {
		err = fmt.Errorf("this NATS user may not, so it waits for an agent worker to: %w", err)
	}
	return stream, err
}

// Intake says whether new requests are taken. It is kept in the inbox's own configuration,
// which can be written even when no message can.
type Intake struct {
	// Refusal is why requests are refused, or "".
	Refusal string
	// Closed is set while the streams do not even store them. Control messages are always stored.
	Closed bool
}

const (
	refusalKey = "skillbus.refusal"
	// topicClosed gives a closed batch stream the one subject that a stream must have.
	topicClosed Topic = "closed"
)

// Intake reads the present setting.
func (b *Bus) Intake(ctx context.Context) (Intake, error) {
	info, err := b.Inbox.Info(ctx, "")
	if err != nil {
		return Intake{}, err
	}
	return Intake{Refusal: info.Config.Metadata[refusalKey], Closed: len(info.Config.Subjects) < len(b.Inbox.config.Subjects)}, nil
}

// SetIntake changes the setting. The inbox comes last, so that a change left half done is made again.
func (b *Bus) SetIntake(ctx context.Context, in Intake) error {
	batch, inbox := b.Batches.config.Subjects, b.Inbox.config.Subjects
	if in.Closed {
		batch, inbox = []string{topicClosed.Subject(string(Batch))}, []string{Control.Of(AnySession)}
	}
	if err := b.Batches.listenTo(ctx, batch, in.Refusal); err != nil {
		return err
	}
	return b.Inbox.listenTo(ctx, inbox, in.Refusal)
}

func (s *Stream) listenTo(ctx context.Context, subjects []string, refusal string) error {
	info, err := s.Info(ctx, "")
	if err != nil {
		return err
	}
	config := info.Config
	config.Subjects, config.Metadata = subjects, map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	if config.Metadata[refusalKey] = refusal; refusal == "" {
		delete(config.Metadata, refusalKey)
	}
	_, err = s.bus.JS.UpdateStream(ctx, config)
	return err
}

// TurnAway stands in for the closed streams until stop is called. It answers each request as a
// full stream would, but with a reason, where the publisher would otherwise hear of no responders.
func (b *Bus) TurnAway(reason string) (stop func(), err error) {
	answer := wire.JSON(map[string]any{"error": jetstream.APIError{Code: 503, ErrorCode: codeStorageExceeded, Description: reason}})
	var subscriptions []*nats.Subscription
	stop = func() {
		for _, sub := range subscriptions {
			_ = sub.Unsubscribe() // fails only when the connection is closed already
		}
	}
	for _, topic := range []Topic{Chat, Batch} {
		sub, err := b.Conn.QueueSubscribe(topic.Of(AnySession), AgentConsumer, func(m *nats.Msg) {
			if IsInbox(m.Reply) {
				_ = m.Respond(answer) // the publisher may have left
			}
		})
		if err != nil {
			stop()
			return nil, err
		}
		subscriptions = append(subscriptions, sub)
	}
	return stop, nil
}

// IsInbox reports whether a caller's reply subject is safe to answer. NATS does not check reply
// subjects, so answering any other would let the caller publish as this worker. _R_ is the
// server's own prefix for an inbox in another account.
func IsInbox(reply string) bool {
	return strings.HasPrefix(reply, nats.InboxPrefix) || strings.HasPrefix(reply, "_R_.")
}
