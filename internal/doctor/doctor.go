// Package doctor checks each part of a deployment from where it runs, and says how to fix what fails.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
)

// Status says how bad a finding is.
type Status string

// The statuses. With a warning, requests are still answered.
const (
	OK   Status = "ok"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Finding is the result of one check. Unless it is OK, it has a Fix.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Options are the settings that the workers have.
type Options struct {
	NATS     bus.Options
	RedisURL string
	// Config is the path of skillbus.yaml, or "" for the working folder's.
	Config string
	Getenv func(string) string
	// ModelWait is how long a model has to answer.
	ModelWait time.Duration
}

// serverWait is how long NATS and Redis have.
const serverWait = 10 * time.Second

// Examine runs the checks side by side. It sends each model one short request.
func Examine(ctx context.Context, o Options) []Finding {
	return together(
		func() []Finding { return checkDeployment(ctx, o.NATS) },
		func() []Finding { return []Finding{checkRedis(ctx, o.RedisURL)} },
		func() []Finding { return checkModels(ctx, o) },
	)
}

// Healthy reports whether nothing fails.
func Healthy(findings []Finding) bool {
	return !slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Fail })
}

func together(checks ...func() []Finding) []Finding {
	results := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check() })
	}
	running.Wait()
	return slices.Concat(results...)
}

func found(status Status, check, format string, args ...any) Finding {
	return Finding{Check: check, Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}
