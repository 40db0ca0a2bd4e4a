package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
)

const (
	// defaultWait ends before the 60 seconds after which most proxies give up.
	defaultWait = 55 * time.Second
	maxWait     = 10 * time.Minute
)

// pending is the answer for a request that has no reply yet.
type pending struct {
	Status  string `json:"status"`
	Session string `json:"session"`
	Request string `json:"request"`
	// Approval is the approval_needed event that ended the wait.
	Approval *event.Event `json:"approval,omitempty"`
}

func respondPending(w http.ResponseWriter, s client.Session, id string, approval *event.Event) {
	segment := strings.ReplaceAll(url.PathEscape(id), ".", "%2E")
	w.Header().Set("Location", "/v1/apps/"+s.App()+"/sessions/"+s.ID()+"/requests/"+segment)
	respond(w, http.StatusAccepted, pending{"pending", s.ID(), id, approval})
}

func (g *gateway) submit(w http.ResponseWriter, r *http.Request, c *caller) error {
	s, err := g.session(r, c)
	if err != nil {
		return err
	}
	request, err := readRequest(w, r, c)
	if err != nil {
		return err
	}
	options, wait := []client.Option{traceParent(r)}, defaultWait
	batch, err := queryFlag(r, "batch", false)
	if err != nil {
		return err
	}
	if batch {
		options, wait = append(options, client.Batch()), 0
	}
	if wait, err = waitTime(r, wait); err != nil {
		return err
	}

	// Nothing may end the wait before the request is stored, or 202 would be a lie.
	ctx, endWait := context.WithCancel(r.Context())
	defer endWait()
	var stored bool
	var approval *event.Event
	limit, cancel := context.WithTimeout(g.stopping, wait)
	defer cancel()
	reply, err := s.Ask(ctx, request, append(options,
		client.OnStored(func() {
			stored = true
			context.AfterFunc(limit, endWait)
		}),
		client.OnEvent(func(e event.Event) {
			if e.Type == event.ApprovalNeeded {
				approval = cmp.Or(approval, &e)
				endWait()
			}
		}))...)
	switch {
	case !stored:
		return err
	case err != nil || wait == 0:
		respondPending(w, s, request.ID, approval)
	default:
		respond(w, http.StatusOK, reply)
	}
	return nil
}

func readRequest(w http.ResponseWriter, r *http.Request, c *caller) (event.Request, error) {
	body, err := readBody(w, r, event.MaxBytes)
	if err != nil {
		return event.Request{}, err
	}
	request, err := event.ParseRequest(body)
	if err != nil {
		return request, invalid("%v", err)
	}
	request.ID = cmp.Or(request.ID, r.Header.Get("Idempotency-Key"), nuid.Next())
	request.User = c.user(request.User)
	return request, nil
}

func (g *gateway) poll(w http.ResponseWriter, r *http.Request, c *caller) error {
	s, err := g.session(r, c)
	if err != nil {
		return err
	}
	wait, err := waitTime(r, 0)
	if err != nil {
		return err
	}
	id := r.PathValue("request")
	reply, err := s.Reply(r.Context(), id)
	if errors.Is(err, client.ErrNoReply) && wait > 0 {
		limit, cancel := context.WithTimeout(g.stopping, wait)
		defer cancel()
		ctx, cancel := until(r.Context(), limit)
		defer cancel()
		if reply, err = s.Await(ctx, id); err != nil && ctx.Err() != nil {
			err = client.ErrNoReply
		}
	}
	switch {
	case errors.Is(err, client.ErrNoReply):
		respondPending(w, s, id, nil)
	case err != nil:
		return err
	default:
		respond(w, http.StatusOK, reply)
	}
	return nil
}

// control takes the action and its object from the path, and only the details from the body.
func (g *gateway) control(action event.Action) route {
	return func(w http.ResponseWriter, r *http.Request, c *caller) error {
		s, err := g.session(r, c)
		if err != nil {
			return err
		}
		if action == event.Complete && c.kind == endUser {
			return forbidden("an end user cannot complete a call")
		}
		body, err := readBody(w, r, event.MaxBytes)
		if err != nil {
			return err
		}
		var given event.Control
		if len(bytes.TrimSpace(body)) > 0 {
			if err := decode(body, &given); err != nil {
				return err
			}
		}
		err = s.Control(r.Context(), event.Control{Action: action, Request: r.PathValue("request"), Call: r.PathValue("call"),
			By: c.by(given.By), Reason: given.Reason, Result: given.Result, Score: given.Score})
		if err == nil {
			respond(w, http.StatusAccepted, map[string]string{"status": "stored"})
		}
		return err
	}
}

func waitTime(r *http.Request, otherwise time.Duration) (time.Duration, error) {
	text := r.URL.Query().Get("wait")
	if text == "" {
		return otherwise, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds <= maxWait.Seconds() {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, invalid("wait must be a number of seconds from 0 to %g", maxWait.Seconds())
}

func queryFlag(r *http.Request, name string, otherwise bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get(name), strconv.FormatBool(otherwise)))
	if err != nil {
		return false, invalid("%s must be true or false", name)
	}
	return on, nil
}

var traceParentForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}`)

// traceParent continues the caller's trace. As the W3C asks, a broken header is ignored.
func traceParent(r *http.Request) client.Option {
	return client.TraceParent(traceParentForm.FindString(r.Header.Get("Traceparent")))
}
