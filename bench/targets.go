package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/model/modeltest"
)

// The tables and rows that the verdicts read.
const (
	sessionsTable = "Sessions of many turns, 256 callers, no sync"
	shortRow      = "one agent worker, one-turn sessions"
	spreadRow     = "three agent workers, 30-turn sessions"

	inFlightTable = "A model that takes 1 s, no sync"
	inFlightRow   = "5,000 turns in flight"
	peakColumn    = "Agent worker's peak MB"

	firstTokenTable = "Time to the first streamed token, 1 caller"
	directRow       = "the model, called directly"
)

// targets measures what skillbus aims at beside the comparison with its peers.
func (b *bench) targets(ctx context.Context) {
	s := setting{callers: manyCallers}
	b.standardTrial(ctx, sessionsTable, shortRow, skillbusOn(layout{}), s, 1)
	b.standardTrial(ctx, sessionsTable, "one agent worker, 30-turn sessions", skillbusOn(layout{}), s, 30)
	b.standardTrial(ctx, sessionsTable, "three agent workers, one-turn sessions", skillbusOn(layout{agents: 3}), s, 1)
	b.standardTrial(ctx, sessionsTable, spreadRow, skillbusOn(layout{agents: 3}), s, 30)
	b.standardTrial(ctx, sessionsTable, "bare loop, 30-turn sessions", startBare, s, 30)

	b.onSkillbus(ctx, inFlightTable, inFlightRow, layout{modelDelay: time.Second}, inFlight)
	b.standardTrial(ctx, inFlightTable, "the same on three agent workers", skillbusOn(layout{agents: 3, modelDelay: time.Second}), setting{callers: 5000}, 1)

	b.trial(ctx, firstTokenTable, directRow, firstTokenOfModel)
	for _, sync := range []bool{false, true} {
		b.onSkillbus(ctx, firstTokenTable, firstTokenRow(sync), layout{sync: sync}, firstToken)
	}
	b.costs(ctx)
}

func inFlight(ctx context.Context, s *skillbus) error {
	rate := s.measure(ctx, s.name, load{work: s.standard, callers: 5000})
	if u, ok := s.usage()["agent-worker"]; ok && rate > 0 {
		s.report.add(s.table, s.name, figure{Column: peakColumn, Value: float64(u.peak) / 1e6})
	}
	return nil
}

func firstTokenRow(sync bool) string { return "skillbus, " + syncName(sync) }

func firstToken(ctx context.Context, s *skillbus) error {
	s.measure(ctx, s.name, load{callers: 1, work: func(ctx context.Context, t *turn) (err error) {
		t.answered, err = s.recite(ctx, t, usualWords)
		return err
	}})
	return nil
}

func firstTokenOfModel(ctx context.Context, r *rig) error {
	m := r.startModel(ctx)
	r.measure(ctx, r.name, load{callers: 1, work: func(ctx context.Context, t *turn) error {
		text := t.speech(usualWords)
		answer, err := m.Complete(ctx, model.Request{
			Messages: slices.Concat(opening, []chat.Message{{Role: chat.User, Text: modeltest.Script{Answer: text}.Message()}}),
			Tools:    tools,
			OnText: func(_, offset int, _ string) {
				if offset == 0 {
					t.answered = time.Now()
				}
			},
		})
		if err == nil && t.answered.IsZero() {
			return errors.New("the answer was not streamed")
		}
		if err == nil && answer.Message.Text != text {
			return fmt.Errorf("wrong answer: %.300q", answer.Message.Text)
		}
		return err
	}})
	return nil
}
