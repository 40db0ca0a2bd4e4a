// Package think asks the model a turn's next question: it chooses the skills to offer, builds the
// prompt, streams the text, and answers the calls that need no skill worker.
package think

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/prompt"
	"github.com/skillbus/skillbus/internal/schema"
	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

// batchWait is how long a batch turn waits out a model outage.
const batchWait = 24 * time.Hour

// Thinker is safe for concurrent use.
type Thinker struct {
	bus     *bus.Bus
	config  *config.Config
	catalog *catalog.Catalog
	limits  *limiter
	clients []*model.Client
	agents  map[string]*agent
	vectors *selection.Vectors
	shelf   atomic.Pointer[shelf]
}

// agent is an agent's settings, made ready for use.
type agent struct {
	config.Agent
	chain model.Chain
	// side reaches the first model with a breaker and connections of its own, which no live turn depends on.
	side   *model.Client
	output *schema.Schema
}

// New makes a client for each model that an agent uses.
func New(b *bus.Bus, c *config.Config, skills *catalog.Catalog) (*Thinker, error) {
	t := &Thinker{bus: b, config: c, catalog: skills, limits: &limiter{bus: b}, agents: map[string]*agent{}}
	byName := map[string]*model.Client{}
	for name, settings := range c.Agents {
		a := &agent{Agent: settings}
		a.SystemPrompt = cmp.Or(a.SystemPrompt, prompt.Default)
		for _, name := range a.Models {
			if byName[name] == nil {
				client, err := model.New(c.Models[name], t.limits, b.Log)
				if err != nil {
					return nil, fmt.Errorf("model %s: %w", name, err)
				}
				byName[name], t.clients = client, append(t.clients, client)
			}
			a.chain = append(a.chain, byName[name])
		}
		var err error
		if a.side, err = model.New(c.Models[a.Models[0]], nil, nil); err != nil {
			return nil, err
		}
		t.clients = append(t.clients, a.side)
		if a.output, err = schema.Compile(a.OutputSchema); err != nil {
			return nil, fmt.Errorf("agent %s: output_schema: %w", name, err)
		}
		t.agents[name] = a
	}
	if c.Embeddings != nil {
		client, err := model.New(*c.Embeddings, t.limits, b.Log)
		if err != nil {
			return nil, fmt.Errorf("embeddings: %w", err)
		}
		t.vectors, t.clients = selection.NewVectors(client, b.Log), append(t.clients, client)
	}
	return t, nil
}

// Close drops the idle connections.
func (t *Thinker) Close() {
	for _, client := range t.clients {
		client.Close()
	}
}

func (t *Thinker) agent(app, name string) (*agent, error) {
	if _, err := t.config.Agent(app, name); err != nil {
		return nil, err
	}
	return t.agents[cmp.Or(name, config.Default)], nil
}

// Rules returns what the session machine needs of an agent, or why the app may not use it.
func (t *Thinker) Rules(app, name string) (session.Agent, error) {
	a, err := t.agent(app, name)
	if err != nil {
		return session.Agent{}, err
	}
	return session.Agent{MaxRounds: a.MaxRounds, Planner: a.Mode == config.Planner, Skills: &a.Agent}, nil
}

func (a *agent) request(batch bool) *model.Request {
	if batch {
		return &model.Request{Wait: batchWait, Low: true}
	}
	return &model.Request{Wait: a.ModelWait.Duration()}
}

// question is one asking of the model for one session.
type question struct {
	*Thinker
	session wire.Session
	state   *session.State
	agent   *agent
	answer  session.Answer
}

// Think always returns an answer: after a failure, or when ctx ends, it holds the text so far.
func (t *Thinker) Think(ctx context.Context, id wire.Session, s *session.State) *session.Answer {
	q := &question{Thinker: t, session: id, state: s, answer: session.Answer{Question: s.Turn.Question()}}
	var err error
	if q.agent, err = t.agent(id.App, s.Turn.Agent); err != nil {
		q.answer.Failure = &event.Error{Code: event.RequestInvalid, Message: err.Error()}
		return &q.answer
	}
	if s.Turn.Rounds == 0 { // a turn under way may finish
		if q.answer.Failure = t.overspent(ctx, id.App); q.answer.Failure != nil {
			return &q.answer
		}
	}
	if err := q.ask(ctx); err != nil {
		q.answer.Failure = &event.Error{Code: event.ModelFailed, Message: err.Error()}
	}
	return &q.answer
}

func (q *question) prepare(ctx context.Context, offer *offer) *model.Request {
	budget := prompt.NewBudget(q.agent.ContextTokens, offer.system, offer.tools)
	conversation := prompt.Of(q.state)
	if q.state.Turn.Rounds == 0 {
		conversation = q.summarize(ctx, conversation, budget)
	}
	request := q.agent.request(q.state.Turn.Batch)
	request.Messages, request.OutputSchema = conversation.Messages(offer.system, budget), q.agent.OutputSchema
	request.Tools = offer.toolsFor(request.Messages)
	return request
}

func (q *question) ask(ctx context.Context) error {
	offer := q.offer(ctx, q.currentShelf())
	request := q.prepare(ctx, offer)
	q.answer.Offered = offer.names

	var deltas *stream
	if turn := q.state.Turn; turn.Stream {
		deltas = &stream{bus: q.bus, subject: bus.Delta.Of(q.session), turn: turn}
		request.OnText = deltas.publish
	}
	for repairs := 0; ; repairs++ {
		deltas.restart()
		answer, err := q.complete(ctx, q.session.App, q.agent, request)
		q.answer.Message, q.answer.Model, q.answer.Usage = answer.Message, answer.Model, q.answer.Usage.Plus(answer.Usage)
		if err != nil {
			return err
		}
		if len(answer.Message.Calls) > 0 {
			q.serve(ctx, offer)
			return nil
		}
		if len(q.agent.OutputSchema) == 0 {
			return nil
		}
		if q.answer.Data, err = structured(answer.Message.Text, q.agent.output); err == nil {
			return nil
		}
		if repairs == maxRepairs {
			return fmt.Errorf("the answer does not fit the agent's output_schema: %w", err)
		}
		request.Messages = withCorrection(request.Messages, &q.answer.Message, err)
	}
}

// summarize folds old turns into the summary when they no longer fit.
func (q *question) summarize(ctx context.Context, c prompt.Conversation, budget prompt.Budget) prompt.Conversation {
	n := c.Overflow(budget)
	if n == 0 {
		return c
	}
	request := q.agent.request(q.state.Turn.Batch)
	request.Messages, request.Wait = c.SummaryRequest(n, budget), 0 // the question itself waits out an outage
	answer, err := q.complete(ctx, q.session.App, q.agent, request)
	q.answer.Usage = q.answer.Usage.Plus(answer.Usage)
	switch {
	case err == nil && answer.Message.Text != "":
		c.Summary = wire.Prefix(answer.Message.Text, min(prompt.MaxSummaryBytes, max(int(budget)/4, 1000)))
	case len(c.Past) <= 2*prompt.MaxTurns:
		return c // the next turn tries again
	default:
		q.bus.Log.Warn("the model cannot summarize a session; its oldest turns stay only in the journal",
			"app", q.session.App, "session", q.session.ID, "error", err)
	}
	q.answer.Summary = &session.Summary{Through: c.Past[n-1].Number, Text: c.Summary}
	c.Past = c.Past[n:]
	return c
}
