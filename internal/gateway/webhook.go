package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	outboxTopic bus.Topic = "webhook" // <app>.<name>
	// webhookSlots is how many deliveries one gateway makes at once to one receiver.
	webhookSlots = 64
	// webhookTimeout bounds one try, and is within drainTime.
	webhookTimeout = 15 * time.Second
	// webhookLife is how long after an event its delivery is still tried.
	webhookLife = 72 * time.Hour
)

// webhook sends an app's events to one receiver. It has two consumers to itself, which all gateways
// share: one notes the journal's events in an outbox, and the other delivers them from there.
// Retries cannot wait in the first: when an erasure purges a message that a consumer has pending,
// NATS 2.15 can move its acknowledged floor past older ones, and never deliver those again.
type webhook struct {
	config.Webhook
	client         *client.Client
	journal        store.Journal
	log            *slog.Logger
	events, outbox *bus.Queue
	subject        string
	signer         *standardwebhooks.Webhook
	http           *http.Client
	// since is when the receiver was first configured. Earlier events are not its business.
	since   time.Time
	failing atomic.Bool
}

// note is an event in the outbox. Its content stays in the journal, where an erasure finds it.
type note struct {
	Session wire.Session `json:"session"`
	Seq     uint64       `json:"seq"`
	At      time.Time    `json:"at"`
}

func (n note) id() string { return fmt.Sprintf("msg_%d_%d", n.At.UnixMilli(), n.Seq) }

// delivery is a webhook's body.
type delivery struct {
	Type      event.Type   `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	App       string       `json:"app"`
	Session   string       `json:"session"`
	Data      client.Entry `json:"data"`
}

func (g *gateway) webhooks() (hooks []*webhook, err error) {
	outbox := g.Bus.Declare("WEBHOOKS", jetstream.StreamConfig{
		Subjects: []string{outboxTopic.Subject("*", "*")}, Retention: jetstream.WorkQueuePolicy, Duplicates: time.Minute})
	for app, settings := range g.Config.Gateway.Apps {
		for name, receiver := range settings.Webhooks {
			transport := http.DefaultTransport.(*http.Transport).Clone()
			transport.MaxIdleConnsPerHost = webhookSlots
			consumer, subject := "webhook+"+app+"+"+name, outboxTopic.Subject(app, name)
			h := &webhook{Webhook: receiver, client: g.client, journal: store.Journal{Bus: g.Bus}, log: g.Bus.Log.With("app", app, "webhook", name),
				events: g.Bus.Journal.Queue(consumer, bus.Journal.Subject(app, "*"), webhookSlots),
				outbox: outbox.Queue(consumer, subject, webhookSlots), subject: subject,
				http: &http.Client{Transport: transport,
					CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
			if h.signer, err = standardwebhooks.NewWebhook(string(receiver.Secret)); err != nil {
				return nil, fmt.Errorf("the secret of the webhook %s: %w", name, err)
			}
			hooks = append(hooks, h)
		}
	}
	return hooks, nil
}

func (h *webhook) prepare(ctx context.Context) error {
	if err := errors.Join(h.outbox.Ensure(ctx), h.events.Ensure(ctx)); err != nil {
		return err
	}
	return bus.Persist(ctx, h.log, "cannot read a webhook's consumer", func() error {
		info, err := h.events.Info(ctx)
		if err == nil {
			h.since = info.Created
		}
		return err
	})
}

// run delivers until ctx ends, and then waits for the tries under way.
func (h *webhook) run(ctx context.Context) error {
	defer h.http.CloseIdleConnections()
	var work sync.WaitGroup
	defer work.Wait()
	begin := func(step func(context.Context, *bus.Msg), m *bus.Msg) {
		work.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), webhookTimeout)
			defer cancel()
			step(ctx, m)
		})
	}
	var queues errgroup.Group
	queues.Go(func() error { return h.events.Run(ctx, func(m *bus.Msg) { begin(h.take, m) }) })
	queues.Go(func() error { return h.outbox.Run(ctx, func(m *bus.Msg) { begin(h.try, m) }) })
	return queues.Wait()
}

// take notes a record of the journal in the outbox, if the receiver wants it.
func (h *webhook) take(ctx context.Context, m *bus.Msg) {
	_, id, _ := bus.Split(m.Subject)
	if id.Check() == nil && !m.Time.Before(h.since) && slices.Contains(h.Events, event.Type(gjson.GetBytes(m.Data, "type").Str)) {
		n := note{id, m.Sequence, m.Time}
		if _, err := h.outbox.Stream().Publish(ctx, h.subject, nats.Header{jetstream.MsgIDHeader: {h.subject + n.id()}}, wire.JSON(n)); err != nil {
			m.Nak(time.Second)
			return
		}
	}
	m.Ack()
}

func (h *webhook) try(ctx context.Context, m *bus.Msg) {
	var n note
	var entry client.Entry
	err := wire.Unmarshal(m.Data, &n)
	if err == nil {
		entry, err = h.read(ctx, n.Session, n.Seq)
	}
	if errors.Is(err, client.ErrNoEntry) {
		m.Ack()
		return
	}
	if err == nil {
		err = h.post(ctx, n.id(), delivery{entry.Type, entry.At, n.Session.App, n.Session.ID, entry})
	}
	switch age := time.Since(m.Time); {
	case err == nil:
		if h.failing.Swap(false) {
			h.log.Info("a webhook is delivered again")
		}
		m.Ack()
	case age > webhookLife:
		h.log.Error("gave up on a webhook", "session", n.Session.ID, "seq", n.Seq, "error", err)
		m.Ack()
	default:
		if !h.failing.Swap(true) {
			h.log.Warn("a webhook failed; trying again", "session", n.Session.ID, "seq", n.Seq, "error", err)
		}
		// A pause that grows with the event's age is exponential, with no count to keep.
		pause := min(max(age/2, time.Second), time.Hour)
		m.Nak(pause/2 + rand.N(pause/2))
	}
}

// read gets an event anew, or [client.ErrNoEntry] if its session has been erased since.
func (h *webhook) read(ctx context.Context, id wire.Session, seq uint64) (client.Entry, error) {
	e, err := h.client.Session(id.App, id.ID).Entry(ctx, seq)
	// An erasure first cancels what is under way, and the events that say so stay until that is done.
	if err == nil && (e.Status == event.Cancelled || e.Type == event.CallFinished || e.Approved != nil && !*e.Approved) {
		state, err := h.journal.Load(ctx, id, nil)
		if err == nil && (state.Erasing || state.Erased()) {
			err = client.ErrNoEntry
		}
		return e, err
	}
	return e, err
}

func (h *webhook) post(ctx context.Context, id string, d delivery) error {
	body, now := wire.JSON(d), time.Now()
	signature, err := h.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set(standardwebhooks.HeaderWebhookID, id)
	r.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	response, err := h.http.Do(r)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err // the address may hold a secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}
