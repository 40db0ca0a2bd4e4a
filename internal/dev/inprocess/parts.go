// Package inprocess starts servers and workers inside this process, and stops them in reverse order.
// `skillbus dev` and the author tools make their deployments of them.
package inprocess

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Parts are the servers and workers that have been started.
type Parts struct {
	failed  chan error
	closers []func()
}

// New has no parts yet. The caller must Close it, even after a start has failed.
func New() *Parts { return &Parts{failed: make(chan error, 1)} }

// Run starts a worker and waits until it is ready. ctx bounds only that wait.
func (p *Parts) Run(ctx context.Context, worker func(ctx context.Context, ready func()) error) error {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	ready, ended := make(chan struct{}), make(chan struct{})
	p.OnClose(func() {
		stop()
		<-ended
	})
	go func() {
		defer close(ended)
		if err := worker(life, func() { close(ready) }); life.Err() == nil {
			select {
			case p.failed <- cmp.Or(err, errors.New("a worker stopped")):
			default: // the first failure says the most
			}
		}
	}()
	select {
	case <-ready:
		return nil
	case err := <-p.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Wait returns nil when ctx ends, or else the error that stopped a worker.
func (p *Parts) Wait(ctx context.Context) error {
	select {
	case err := <-p.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// OnClose has f called once the parts that start after it have stopped.
func (p *Parts) OnClose(f func()) { p.closers = append(p.closers, f) }

// Close stops the parts, last first.
func (p *Parts) Close() {
	for _, f := range slices.Backward(p.closers) {
		f()
	}
	p.closers = nil
}
