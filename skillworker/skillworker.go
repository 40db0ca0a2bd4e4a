// Package skillworker runs a skill worker with your own Go skills. It is the skill-worker program
// as a library: the same checks, retries, breakers and claims apply.
package skillworker

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/executor"
	"github.com/skillbus/skillbus/internal/telemetry"
	"github.com/skillbus/skillbus/skill"
)

// Skill is a Go function and its manifest. The manifest needs no Run, and takes its name and
// schemas from the function unless it has its own.
type Skill struct {
	Manifest skill.Manifest
	Func     skill.Builtin
}

// Config says what a worker serves. It needs at least one of Skills, Paths and FS.
type Config struct {
	// NATSURL lists the servers. The default is $NATS_URL, and then nats://127.0.0.1:4222.
	NATSURL string
	// NATSCreds is a credentials file; NATSCA, NATSCert and NATSKey are PEM files for TLS.
	NATSCreds, NATSCA, NATSCert, NATSKey string
	// NATSReplicas is how many copies a new stream gets: by default 3 on a cluster, else 1.
	NATSReplicas int

	Skills []Skill
	// Paths are manifests, skills' folders, or folders of them.
	Paths []string
	// FS holds more manifests. Each gives way to a skill of the same name in Skills or Paths.
	FS fs.FS
	// Builtins are the functions that manifests in Paths and FS name with `run: {builtin: NAME}`.
	Builtins []skill.Builtin

	// Watch reloads the skills in Paths when their files change.
	Watch bool
	// Drain is how long a stopping worker lets calls finish that are not safe to repeat; 20 s by
	// default. One that takes longer ends as outcome_unknown.
	Drain time.Duration
	// Ready is called once the skills can be called. It must not block.
	Ready func()
	// Metrics is the address at which to serve /metrics, /healthz and /readyz. The default is
	// $METRICS_ADDR, and then none. Traces are set by the standard OTEL_* variables.
	Metrics string
	// Log is [slog.Default] if nil.
	Log *slog.Logger
}

// Run serves until ctx ends, then finishes or hands back its calls and returns nil.
// It waits for a NATS that is not up yet, and returns an error at once for a bad skill.
func Run(ctx context.Context, c Config) error {
	nats := bus.Options{URL: cmp.Or(c.NATSURL, os.Getenv("NATS_URL")), Name: "skill-worker",
		Credentials: c.NATSCreds, CA: c.NATSCA, Cert: c.NATSCert, Key: c.NATSKey, Replicas: c.NATSReplicas}
	sources := executor.Sources{Paths: c.Paths, FS: c.FS, Builtins: slices.Clone(c.Builtins), Log: c.Log}
	for _, s := range c.Skills {
		m, f := s.Manifest, s.Func
		m.Name = cmp.Or(m.Name, f.Name)
		if f.Run != nil {
			// Two versions of a skill may come with two functions of one name.
			f.Name = m.Name + "@" + m.Version
			m.Run.Builtin, sources.Builtins = f.Name, append(sources.Builtins, f)
		}
		sources.Manifests = append(sources.Manifests, m)
	}
	monitor, err := telemetry.Start(ctx, telemetry.Options{Service: "skill-worker", Address: cmp.Or(c.Metrics, os.Getenv("METRICS_ADDR")), Log: c.Log})
	if err != nil {
		return err
	}
	defer monitor.Close()
	return executor.Run(ctx, nats, executor.Options{Sources: sources, Watch: c.Watch, Drain: c.Drain, Observer: monitor, Ready: func() {
		if monitor.Ready(); c.Ready != nil {
			c.Ready()
		}
	}})
}
