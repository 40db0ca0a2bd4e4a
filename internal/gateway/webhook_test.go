package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/testbed"
)

const hookSecret = "whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cyBvbmx5"

// receiver checks each delivery, and answers with its status.
type receiver struct {
	*testbed.Bed
	url    string
	status atomic.Int64
	got    chan answer
}

func newReceiver(b *testbed.Bed, status int64) *receiver {
	h := &receiver{Bed: b, got: make(chan answer, 1000)}
	h.status.Store(status)
	verifier, err := standardwebhooks.NewWebhook(hookSecret)
	b.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		equal(b.T, "signature", verifier.Verify(body, r.Header), nil)
		equal(b.T, "path", r.URL.Path, "/")
		checkSchema(b.T, "Delivery", string(body))
		w.Header().Set("Location", "/moved")
		w.WriteHeader(int(h.status.Load()))
		h.got <- answer{gjson.ParseBytes(body), r.Header}
	}))
	b.T.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *receiver) next() answer {
	h.T.Helper()
	select {
	case a := <-h.got:
		return a
	case <-h.Ctx.Done():
		h.T.Fatal("no webhook came")
		return answer{}
	}
}

func withWebhooks(urls ...string) string {
	yaml := withKeys + "      webhooks:\n"
	for i, url := range urls {
		yaml += fmt.Sprintf("        hook%d: {url: %q, secret: %s}\n", i, url, hookSecret)
	}
	return yaml
}

func TestWebhooksCarryRepliesAndApprovalsOnce(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	_, message := refunds(b, "required")
	b.Say("before", "hello")
	h := newReceiver(b, 204)
	g := start(b, withWebhooks(h.url))
	start(b, withWebhooks(h.url))
	g.as(otherKey).want(200, "POST /v1/apps/other/sessions/s/requests", "hello")
	g.want(202, "POST s/requests", message)
	asked := h.next()
	equal(t, "first", asked.text("[type,session,data.skill]"), `["approval_needed","s","refund"]`)
	g.want(202, "POST s/calls/"+asked.text("data.call")+"/approve", "")
	types := map[string]bool{h.next().text("type"): true, h.next().text("type"): true}
	equal(t, "then", types["reply"] && types["approval_resolved"], true)
	g.want(202, "POST erased/requests", message)
	h.next()
	erase(g, "erased")
	g.want(202, "POST after/requests?wait=0", object("id", "r", "message", endless))
	g.want(202, "POST after/requests/r/cancel", "")
	equal(t, "last", h.next().text("[session,data.status]"), `["after","cancelled"]`)
}

func TestWebhooksAreRetriedAcrossRestartsUnlessErased(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	h := newReceiver(b, http.StatusTemporaryRedirect)
	g := start(b, withWebhooks(h.url))
	b.Say("erased", "hello")
	h.next()
	b.Say("kept", "hello")
	failed := h.next()
	for failed.text("session") != "kept" {
		failed = h.next()
	}
	erase(g, "erased")
	g.stop()
	for len(h.got) > 0 {
		<-h.got
	}
	b.Say("meanwhile", "hello")
	h.status.Store(200)
	start(b, withWebhooks(h.url))
	ids := map[string]string{}
	for range 2 {
		a := h.next()
		ids[a.text("session")] = a.header.Get("Webhook-Id")
	}
	equal(t, "the id of a retry", ids["kept"], failed.header.Get("Webhook-Id"))
	equal(t, "sent what came meanwhile", ids["meanwhile"] != "", true)
	for waiting := 1; waiting > 0; {
		info, err := b.Bus.JS.Consumer(b.Ctx, "SKILLBUS_WEBHOOKS", "webhook+"+b.App+"+hook0")
		b.Must(err)
		waiting = info.CachedInfo().NumAckPending
	}
	equal(t, "more deliveries", len(h.got), 0)
}

func TestADeadReceiverHoldsUpNobody(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	revive := make(chan struct{})
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-revive }))
	t.Cleanup(dead.Close)
	defer close(revive)
	h := newReceiver(b, 200)
	start(b, withWebhooks(dead.URL, h.url))
	for i := range 2 * webhookSlots {
		b.Submit(fmt.Sprint("s", i), event.Request{Message: "hello"})
	}
	sessions := map[string]bool{}
	for range 2 * webhookSlots {
		sessions[h.next().text("session")] = true
	}
	equal(t, "sessions", len(sessions), 2*webhookSlots)
}
