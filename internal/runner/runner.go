// Package runner makes one attempt at a skill call, in whichever way the manifest's run field says.
// Schemas, retries, breakers and claims are the executor's.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/skillbus/skillbus/skill"
)

// MaxResultBytes bounds what one attempt may return. More is output_invalid.
const MaxResultBytes = 32 << 20

// ownFiles are what skillbus keeps in its working folder, which may be a skill's folder too.
var ownFiles = []string{".env", "skillbus.yaml", "skillbus.yml", ".skillbus"}

// Runner runs one skill. It is safe for concurrent use.
type Runner interface {
	// Run makes one attempt and returns promptly once ctx ends, with timeout or cancelled.
	// It reports service_unavailable only when nothing was done.
	Run(ctx context.Context, call *skill.Call) skill.Result
	// Close ends the runner's processes.
	Close() error
}

// Options is what a skill is given by the worker that holds it.
type Options struct {
	// Dir is the skill's folder.
	Dir      string
	Builtins []skill.Builtin
	// Getenv finds the manifest's required variables. The default is [os.LookupEnv].
	Getenv func(string) (string, bool)
	// Log takes what the model must not read, such as tracebacks. The default is [slog.Default].
	Log *slog.Logger
	// Private lists more of the worker's own files and folders, which no program may read.
	Private []string
}

// Loaded is a skill that is ready to run.
type Loaded struct {
	Manifest skill.Manifest
	Runner   Runner
}

// Open prepares a manifest's skill or, for an MCP server, one skill for each tool. A missing
// variable, builtin, program or file is an error. Except to list tools, it starts no process.
func Open(ctx context.Context, m skill.Manifest, o Options) ([]Loaded, error) {
	loaded, err := open(ctx, &m, o)
	if err != nil {
		return nil, fmt.Errorf("skill %s: %w", m.Name, err)
	}
	return loaded, nil
}

// setup is what every kind of runner is made from.
type setup struct {
	Options
	manifest *skill.Manifest
	vars     variables
}

func open(ctx context.Context, m *skill.Manifest, o Options) ([]Loaded, error) {
	if o.Getenv == nil {
		o.Getenv = os.LookupEnv
	}
	o.Private = slices.DeleteFunc(slices.Concat(ownFiles, o.Private, []string{os.Getenv("SKILLBUS_CONFIG")}), func(file string) bool { return file == "" })
	o.Log = cmp.Or(o.Log, slog.Default()).With("skill", m.Name)
	vars, err := lookupVariables(m.RequiredEnvVars, o.Getenv)
	if err != nil {
		return nil, err
	}
	loaded, err := (&setup{Options: o, manifest: m, vars: vars}).runners(ctx)
	for i, l := range loaded {
		if paths := l.Manifest.Sensitive; len(paths) > 0 {
			loaded[i].Runner = discreet{l.Runner, paths, vars.sensitive}
		}
	}
	return loaded, err
}

func (s *setup) runners(ctx context.Context) (_ []Loaded, err error) {
	m := s.manifest
	var r Runner
	switch run := m.Run; {
	case run.Builtin != "":
		r, err = newBuiltin(s)
	case run.HTTP != nil:
		r, err = newEndpoint(s)
	case len(run.Command) > 0:
		r, err = newCommand(s)
	case len(run.Process) > 0:
		r, err = newPool(s, run.Process)
	case run.Python != "":
		r, err = newPython(s)
	case run.MCP != nil:
		return openMCP(ctx, s)
	case run.Instructions != "":
		r, err = newInstructions(s)
	case len(run.Steps) > 0:
		r = steps{}
	default:
		err = errors.New("run names no way to run it")
	}
	if err != nil {
		return nil, err
	}
	return []Loaded{{Manifest: *m, Runner: r}}, nil
}

// mustNotRepeat reports whether a second attempt could do a call's effect twice.
func (s *setup) mustNotRepeat() bool { return s.manifest.Effectful() && !s.manifest.Idempotent }

// stateless is the Close of a runner that holds nothing.
type stateless struct{}

func (stateless) Close() error { return nil }

// steps hands a workflow's checked arguments back to the session, which runs the steps.
type steps struct{ stateless }

func (steps) Run(_ context.Context, call *skill.Call) skill.Result { return skill.OK(call.Arguments) }
