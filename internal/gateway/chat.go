package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// completion is one call of /v1/chat/completions.
type completion struct {
	*gateway
	w       http.ResponseWriter
	r       *http.Request
	asked   chatRequest
	request event.Request
	run     run
	session client.Session
	created int64
}

func (g *gateway) chat(w http.ResponseWriter, r *http.Request, c *caller) error {
	t := &completion{gateway: g, w: w, r: r, created: time.Now().Unix()}
	if err := t.prepare(c); err != nil {
		why := g.explain(r, err)
		w.Header().Set("X-Should-Retry", strconv.FormatBool(why.status == http.StatusServiceUnavailable))
		return why
	}
	w.Header().Set("Skillbus-Session", t.session.ID())
	ctx, cancel := until(r.Context(), g.drained)
	defer cancel()
	if t.asked.Stream {
		return t.stream(ctx, cancel)
	}
	return t.plain(ctx)
}

func (t *completion) prepare(c *caller) error {
	app, err := appOf(t.r, c)
	if err != nil {
		return err
	}
	body, err := readBody(t.w, t.r, maxChatBytes)
	if err == nil {
		err = decode(body, &t.asked)
	}
	if err == nil {
		t.request, err = t.translate(app, c)
	}
	if err == nil {
		t.run, err = t.findRun(app, c, body)
	}
	t.request.ID = "chatcmpl-" + t.run.Name
	t.session = t.client.Session(app, c.own("chat-"+t.run.Name))
	return err
}

func (t *completion) translate(app string, c *caller) (r event.Request, err error) {
	q := &t.asked
	if q.Model == "" {
		return r, invalid("model is missing; /v1/models lists the agents")
	}
	agent, err := t.agent(app, q.Model)
	if err == nil {
		err = q.check(agent)
	}
	if err != nil {
		return r, err
	}
	r = event.Request{Agent: q.Model, Stream: q.Stream, Metadata: q.Metadata}
	if id := cmp.Or(q.User, q.SafetyIdentifier, t.r.Header.Get("X-OpenWebUI-User-Id")); id != "" {
		r.User = &event.User{ID: id}
	}
	r.User = c.user(r.User)
	r.Message, r.History, err = q.conversation(agent)
	q.Messages = nil // they may be large, and the turn long
	return r, err
}

func (t *completion) findRun(app string, c *caller, body []byte) (run, error) {
	key := t.r.Header.Get("Idempotency-Key")
	hash := digest(wire.JSON([]any{c.kind, c.person.Key(), t.request.User, key, digest(body)}))
	if key != "" {
		return run{Name: hash}, nil
	}
	tries, _ := strconv.Atoi(t.r.Header.Get("X-Stainless-Retry-Count")) // OpenAI's own clients send it
	if t.request.User == nil {
		return t.runs.ofAnyone(t.r.Context(), runsTopic.Subject(app, hash), tries > 0)
	}
	return t.runs.ofUser(t.r.Context(), runsTopic.Subject(app, hash), tries > 0)
}

// follow stores the request and returns its reply. For a retry it takes the turn up where it stands.
// It calls stored, and then onEvent with what happens. If that returns false, follow returns the event.
func (t *completion) follow(ctx context.Context, stored func(), onEvent func(event.Event) bool, with ...client.Option) (event.Event, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var live bool
	var last *event.Event
	told := map[string]bool{} // a retry may come upon an approval both stored and live
	pass := func(e event.Event) {
		if last != nil || e.Type == event.ApprovalNeeded && told[e.Call] {
			return
		}
		if told[e.Call] = true; !onEvent(e) {
			last = &e
			stop()
		}
	}
	reply, err := t.session.Ask(ctx, t.request, append(with, traceParent(t.r), client.OnEvent(pass), client.OnStored(func() {
		live = true
		if stored(); !t.run.fresh {
			for _, e := range t.openApprovals(ctx) {
				pass(e)
			}
		}
	}))...)
	if last != nil {
		return *last, nil
	}
	if err == nil {
		t.runs.answered(ctx, t.run)
		return reply, nil
	}
	why := t.explain(t.r, err)
	if live {
		// Many clients retry a 5xx without saying so. Those that heed this header do say so.
		t.w.Header().Set("X-Should-Retry", "true")
		why = refuse(http.StatusFailedDependency, why.Code, "%s; the turn goes on in the session %s", why.Message, t.session.ID())
	}
	return event.Event{}, why
}

// openApprovals returns those that an earlier try left waiting.
func (t *completion) openApprovals(ctx context.Context) (open []event.Event) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for entry, err := range t.session.Watch(ctx, 0, client.OnLive(stop)) {
		if err != nil { // the end of what is stored, or a failure that costs only the notice
			break
		}
		switch entry.Type {
		case event.ApprovalNeeded:
			open = append(open, entry.Event)
		case event.ApprovalResolved:
			open = slices.DeleteFunc(open, func(asked event.Event) bool { return asked.Call == entry.Call })
		case event.Reply:
			open = nil
		}
	}
	return open
}

func (t *completion) plain(ctx context.Context) error {
	e, err := t.follow(ctx, func() {}, func(e event.Event) bool { return e.Type != event.ApprovalNeeded })
	if err != nil {
		return err
	}
	if why := failure(e); why != nil {
		t.w.Header().Set("X-Should-Retry", "false")
		return why
	}
	if e.Type == event.ApprovalNeeded {
		e.Text = t.approvalNotice(e)
	}
	answer := t.answer("chat.completion", choice{Message: &words{"assistant", e.Text}, FinishReason: new("stop")})
	answer.Usage, answer.Skillbus = &e.Usage, t.details(e)
	respond(t.w, http.StatusOK, answer)
	return nil
}

// failure gives no 5xx: skills may have run, and a client that retried would run them again.
func failure(e event.Event) *refusal {
	switch {
	case e.Status == event.Cancelled:
		return refuse(http.StatusFailedDependency, string(event.Cancelled), "the turn was cancelled")
	case e.Error == nil:
		return nil
	case e.Status != event.Rejected:
		return &refusal{http.StatusFailedDependency, e.Error.Code, e.Error.Message}
	case e.Error.Code == event.RequestInvalid:
		return invalid("%s", e.Error.Message)
	}
	return &refusal{http.StatusTooManyRequests, e.Error.Code, e.Error.Message}
}

func (t *completion) approvalNotice(e event.Event) string {
	return fmt.Sprintf("[Waiting for approval: %s has not run yet. Session %s, call %s.]", e.Skill, t.session.ID(), e.Call)
}

// chatAnswer is a whole chat completion, or a chunk of one.
type chatAnswer struct {
	ID       string       `json:"id"`
	Object   string       `json:"object"`
	Created  int64        `json:"created"`
	Model    string       `json:"model"`
	Choices  []choice     `json:"choices"`
	Usage    *event.Usage `json:"usage,omitempty"`
	Skillbus *details     `json:"skillbus,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *words  `json:"message,omitempty"`
	Delta        *words  `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type words struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

// details is what a program needs to go on with the REST routes.
type details struct {
	Session  string       `json:"session"`
	Tasks    []string     `json:"tasks,omitempty"`
	Approval *event.Event `json:"approval,omitempty"`
	// Text is the final text of a stream that carried more than that.
	Text *string `json:"text,omitempty"`
}

func (t *completion) answer(object string, choices ...choice) chatAnswer {
	return chatAnswer{ID: t.request.ID, Object: object, Created: t.created, Model: t.asked.Model, Choices: append([]choice{}, choices...)}
}

func (t *completion) details(e event.Event) *details {
	d := &details{Session: t.session.ID(), Tasks: e.Tasks}
	if e.Type == event.ApprovalNeeded {
		d.Approval = &e
	}
	return d
}
