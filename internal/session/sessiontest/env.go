// Package sessiontest gives tests of the session machine a catalog of sample skills, and a way to
// drive one session by a script.
package sessiontest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Session is the one that every Env belongs to.
var Session = wire.Session{App: "shop", ID: "s1"}

// First is the version of each skill that serves at the start.
const First = "1.0.0"

// Version names one version of a skill.
type Version struct{ Skill, Number string }

//go:embed skills.yaml
var samples string

var manifests = sync.OnceValue(func() map[Version]*skill.Manifest {
	all := map[Version]*skill.Manifest{}
	for doc := range strings.SplitSeq(samples, "\n---") {
		m := &skill.Manifest{Version: First, Description: "A sample."}
		data, err := yaml.YAMLToJSON([]byte(doc))
		if err = cmp.Or(err, json.Unmarshal(data, m)); m.Run.Steps == nil {
			m.Run.Builtin = m.Name
		}
		if err = cmp.Or(err, manifest.Complete(m)); err != nil {
			panic(fmt.Sprintf("sample skill %s: %v", m.Name, err))
		}
		all[Version{m.Name, m.Version}] = m
	}
	return all
})

// Sample returns a sample skill, whether or not an Env still lists it, or nil.
func Sample(name, version string) *skill.Manifest { return manifests()[Version{name, version}] }

// Env is a [session.Env] whose clock and catalog the test moves.
type Env struct {
	Clock wire.Instant
	// Stable and Canary hold the version that serves each skill.
	Stable, Canary map[string]string
	// Gone holds the versions that have left the catalog.
	Gone   map[Version]bool
	Refuse *event.Error
	tokens int
}

// NewEnv starts at the first moment of 2030.
func NewEnv() *Env {
	return &Env{Clock: wire.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
		Stable: map[string]string{}, Canary: map[string]string{}, Gone: map[Version]bool{}}
}

// Session is always [Session].
func (e *Env) Session() wire.Session { return Session }

// Now reads Clock.
func (e *Env) Now() wire.Instant { return e.Clock }

// Refusal reads Refuse.
func (e *Env) Refusal() *event.Error { return e.Refuse }

// Token counts up.
func (e *Env) Token() string {
	e.tokens++
	return "t" + strconv.Itoa(e.tokens)
}

// Agent knows the default agent, "planner", and "reader", which may call only harmless skills.
func (e *Env) Agent(name string) (session.Agent, error) {
	if name != "" && name != "planner" && name != "reader" {
		return session.Agent{}, fmt.Errorf("there is no agent named %q", name)
	}
	return session.Agent{MaxRounds: 3, Planner: name == "planner", Skills: harmlessOnly(name == "reader")}, nil
}

type harmlessOnly bool

func (h harmlessOnly) Allows(m *skill.Manifest) bool { return !bool(h) || m.Harmless() }

// Route sends the session to every canary there is.
func (e *Env) Route(name string, stable bool) (*skill.Manifest, bool) {
	if version := e.Canary[name]; version != "" && !stable {
		return e.Manifest(name, version), true
	}
	return e.Manifest(name, cmp.Or(e.Stable[name], First)), false
}

// Manifest returns a sample skill unless it is Gone.
func (e *Env) Manifest(name, version string) *skill.Manifest {
	if e.Gone[Version{name, version}] {
		return nil
	}
	return Sample(name, version)
}
