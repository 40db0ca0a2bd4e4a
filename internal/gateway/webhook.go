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

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	// webhookSlots is how many deliveries one gateway makes at once to one receiver.
	webhookSlots = 64
	// webhookTimeout bounds one try, and is within drainTime.
	webhookTimeout = 15 * time.Second
	// webhookLife is how long after an event its delivery is still tried.
	webhookLife = 72 * time.Hour
)

// webhook sends an app's events to one receiver. It has a consumer of the journal to itself, which
// all gateways share: what is not yet delivered outlasts them, and holds up no other receiver.
type webhook struct {
	config.Webhook
	client  *client.Client
	journal store.Journal
	log     *slog.Logger
	queue   *bus.Queue
	signer  *standardwebhooks.Webhook
	http    *http.Client
	// since is when the receiver was first configured. Earlier events are not its business.
	since   time.Time
	failing atomic.Bool
}

// delivery is a webhook's body.
type delivery struct {
	Type      event.Type   `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	App       string       `json:"app"`
	Session   string       `json:"session"`
	Data      client.Entry `json:"data"`
}

func (g *gateway) webhooks() (hooks []*webhook, err error) {
	for app, settings := range g.Config.Gateway.Apps {
		for name, receiver := range settings.Webhooks {
			transport := http.DefaultTransport.(*http.Transport).Clone()
			transport.MaxIdleConnsPerHost = webhookSlots
			h := &webhook{Webhook: receiver, client: g.client, journal: store.Journal{Bus: g.Bus}, log: g.Bus.Log.With("app", app, "webhook", name),
				queue: g.Bus.Journal.Queue("webhook+"+app+"+"+name, bus.Journal.Subject(app, "*"), webhookSlots),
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
	if err := h.queue.Ensure(ctx); err != nil {
		return err
	}
	return bus.Persist(ctx, h.log, "cannot read a webhook's consumer", func() error {
		info, err := h.queue.Info(ctx)
		if err == nil {
			h.since = info.Created
		}
		return err
	})
}

// run delivers until ctx ends, and then waits for the tries under way.
func (h *webhook) run(ctx context.Context) error {
	defer h.http.CloseIdleConnections()
	var tries sync.WaitGroup
	defer tries.Wait()
	return h.queue.Run(ctx, func(m *bus.Msg) {
		if m.Time.Before(h.since) || !slices.Contains(h.Events, event.Type(gjson.GetBytes(m.Data, "type").Str)) {
			m.Ack()
			return
		}
		tries.Go(func() { h.try(context.WithoutCancel(ctx), m) })
	})
}

func (h *webhook) try(ctx context.Context, m *bus.Msg) {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	_, id, _ := bus.Split(m.Subject)
	entry, err := h.read(ctx, id, m.Sequence)
	if id.Check() != nil || errors.Is(err, client.ErrNoEntry) {
		m.Ack()
		return
	}
	if err == nil {
		err = h.post(ctx, fmt.Sprintf("msg_%d_%d", m.Time.UnixMilli(), m.Sequence), delivery{entry.Type, entry.At, id.App, id.ID, entry})
	}
	switch age := time.Since(m.Time); {
	case err == nil:
		if h.failing.Swap(false) {
			h.log.Info("a webhook is delivered again")
		}
		m.Ack()
	case age > webhookLife:
		h.log.Error("gave up on a webhook", "session", id.ID, "seq", m.Sequence, "error", err)
		m.Ack()
	default:
		if !h.failing.Swap(true) {
			h.log.Warn("a webhook failed; trying again", "session", id.ID, "seq", m.Sequence, "error", err)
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
