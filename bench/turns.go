package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/model/modeltest"
)

// standard is the message of the standard turn: the model, two parallel calculate calls, and the model again.
func (t *turn) standard() string { return "calc " + strconv.Itoa(t.n) }

// checkStandard looks for both results, which the scripted model quotes.
func (t *turn) checkStandard(reply string, err error) error {
	if err == nil && (!strings.Contains(reply, strconv.Itoa(t.n*4)) || !strings.Contains(reply, strconv.Itoa(t.n+1))) {
		return fmt.Errorf("wrong reply: %.300q", reply)
	}
	return err
}

// marks are the texts that a turn's calls are given, and must give back.
func (t *turn) marks(calls int) []string {
	marks := make([]string, calls)
	for i := range marks {
		marks[i] = fmt.Sprintf("m%d-%d;", t.n, i)
	}
	return marks
}

// calling is a message that has the model call a skill in parallel, once with each value of an argument.
func calling(skill, argument string, values []string) string {
	calls := make([]modeltest.Call, len(values))
	for i, value := range values {
		calls[i] = modeltest.Call{Name: skill, Arguments: `{"` + argument + `":"` + value + `"}`}
	}
	return modeltest.Script{Rounds: [][]modeltest.Call{calls}}.Message()
}

// askFor checks that the reply holds each result, and so that the model was shown it.
func (s *skillbus) askFor(ctx context.Context, t *turn, message string, results []string, with ...client.Option) error {
	reply, err := s.ask(ctx, t, message, with...)
	if err != nil {
		return err
	}
	for _, result := range results {
		if !strings.Contains(reply, result) {
			return fmt.Errorf("the reply lacks %s: %.300q", result, reply)
		}
	}
	return nil
}

// echo has the model call a skill that returns its text.
func (s *skillbus) echo(ctx context.Context, t *turn, skill string, calls int, with ...client.Option) error {
	marks := t.marks(calls)
	return s.askFor(ctx, t, calling(skill, "text", marks), marks, with...)
}

func (s *skillbus) echoes(skill string, calls int) work {
	return func(ctx context.Context, t *turn) error { return s.echo(ctx, t, skill, calls) }
}

// approvals approves each of a turn's calls as soon as it is asked to.
func (s *skillbus) approvals(calls int) work {
	return func(ctx context.Context, t *turn) (failed error) {
		asked := 0
		err := s.echo(ctx, t, "guarded", calls, client.OnEvent(func(e event.Event) {
			if e.Type == event.ApprovalNeeded {
				asked++
				failed = errors.Join(failed, s.session(t).Approve(ctx, e.Call, nil))
			}
		}))
		if err == nil && asked != calls {
			err = fmt.Errorf("%d calls ran on %d approvals", calls, asked)
		}
		return cmp.Or(failed, err)
	}
}

// stream checks that the deltas add up to the reply. It also returns when the first came.
func (s *skillbus) stream(ctx context.Context, t *turn, message string) (reply string, first time.Time, err error) {
	var text strings.Builder
	reply, err = s.ask(ctx, t, message, client.OnDelta(func(d event.Delta) {
		if d.Offset == 0 {
			first = time.Now()
			text.Reset()
		}
		text.WriteString(d.Text)
	}))
	if err == nil && text.String() != reply {
		err = fmt.Errorf("the deltas are %.300q, but the reply is %.300q", text.String(), reply)
	}
	return reply, first, err
}

func (s *skillbus) streamedStandard(ctx context.Context, t *turn) error {
	reply, _, err := s.stream(ctx, t, t.standard())
	return t.checkStandard(reply, err)
}

func (t *turn) speech(words int) string { return strconv.Itoa(t.n) + strings.Repeat(" word", words-1) }

// recite has the model stream an answer with no call before it, and returns when the first delta came.
func (s *skillbus) recite(ctx context.Context, t *turn, words int) (time.Time, error) {
	text := t.speech(words)
	reply, first, err := s.stream(ctx, t, modeltest.Script{Answer: text}.Message())
	if err == nil && reply != text {
		err = fmt.Errorf("wrong reply: %.300q", reply)
	}
	return first, err
}

// cancelled cancels a turn while its call runs.
func (s *skillbus) cancelled(ctx context.Context, t *turn) (failed error) {
	reply, err := s.session(t).Ask(ctx, event.Request{Message: calling("stall", "text", t.marks(1))}, client.OnEvent(func(e event.Event) {
		if e.Type == event.CallStarted {
			failed = s.session(t).Cancel(ctx, e.Request)
		}
	}))
	return cmp.Or(failed, err, wantStatus(reply, event.Cancelled))
}

// erased takes a turn, erases its session, and waits until the reply is gone.
func (s *skillbus) erased(ctx context.Context, t *turn) error {
	session := s.session(t)
	reply, err := session.Ask(ctx, event.Request{Message: t.standard()})
	if err := t.checkStandard(reply.Text, err); err != nil {
		return err
	}
	t.answered = time.Now()
	if err := session.Erase(ctx); err != nil {
		return err
	}
	return eventually(ctx, func(ctx context.Context) error {
		if _, err := session.Reply(ctx, reply.Request); !errors.Is(err, client.ErrNoReply) {
			return cmp.Or(err, errors.New("the reply outlived its session's erasure"))
		}
		return nil
	})
}
