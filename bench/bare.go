package main

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skillbus/skillbus/internal/model/chat"
)

// startBare runs the agent loop with no durability, which is the ceiling.
func startBare(ctx context.Context, r *rig, _ setting) (work, error) {
	m := r.startModel(ctx)
	sessions, err := lru.New[string, []chat.Message](16 * manyCallers)
	return func(ctx context.Context, t *turn) error {
		history, ok := sessions.Get(t.session)
		if !ok {
			history = opening
		}
		history, err := steps{
			model: func(history []chat.Message) (chat.Message, error) { return m.next(ctx, history) },
			tool: func(arguments string) (func() (string, error), error) {
				var result string
				done := make(chan error, 1)
				go func() {
					var err error
					result, err = calculate(ctx, arguments)
					done <- err
				}()
				return func() (string, error) {
					err := <-done
					return result, err
				}, nil
			},
		}.converse(history, t.standard())
		sessions.Add(t.session, history)
		return t.checkStandard(lastText(history, err))
	}, err
}
