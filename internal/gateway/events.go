package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
)

// events streams a session. An event's id is its place in the journal, so any gateway can go on from it.
func (g *gateway) events(w http.ResponseWriter, r *http.Request, c *caller) error {
	s, err := g.session(r, c)
	if err != nil {
		return err
	}
	deltas, err := queryFlag(r, "deltas", true)
	if err != nil {
		return err
	}
	after, err := resumePoint(r, s)
	if err != nil {
		return err
	}
	ctx, cancel := until(r.Context(), g.stopping)
	defer cancel()
	if !c.expires.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, c.expires)
		defer cancel()
	}
	stream := newStream(w, cancel)
	defer stream.close()
	options := []client.Option{client.OnLive(func() {
		stream.write(fmt.Appendf(nil, "retry: 1000\nid: %d\n\n", after))
		if r.Method == http.MethodHead {
			cancel()
		}
	})}
	if deltas {
		options = append(options, client.OnDelta(func(d event.Delta) { stream.send("event: delta\n", d) }))
	}
	for entry, err := range s.Watch(ctx, after, options...) {
		switch {
		case err == nil:
			after = entry.Seq
			stream.send(fmt.Sprintf("id: %d\nevent: %s\n", after, entry.Type), entry)
		case !stream.begun():
			return err
		case ctx.Err() == nil:
			stream.send("event: error\n", g.explain(r, err).body())
		}
	}
	return nil
}

// resumePoint prefers the header, since a browser that reconnects sends its first query again.
func resumePoint(r *http.Request, s client.Session) (uint64, error) {
	text := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"), "0")
	if text == "now" {
		return s.Position(r.Context())
	}
	after, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, invalid("Last-Event-ID and after must be the id of an event, 0 or now")
	}
	return after, nil
}
