package made

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

// Tag is on every skill made in the console. It tells them from others in the catalog.
const Tag = "made-in-console"

// Policy is what these skills may use. The zero Policy allows no host and no variable.
type Policy struct {
	Origins   []string `json:"origins"`
	Variables []string `json:"variables"`
}

// NewPolicy reads an operator's lists. A host is HOST or HOST:PORT, and means HTTPS unless http:// comes first.
func NewPolicy(hosts, variables []string) (p Policy, err error) {
	for _, host := range hosts {
		address := strings.TrimSuffix(strings.TrimSpace(host), "/")
		if !strings.Contains(address, "://") {
			address = "https://" + address
		}
		origin, rest := splitOrigin(address)
		if origin == "" || rest != "" {
			return p, fmt.Errorf("--console-host: %q must be like api.example.com or http://orders:8000, with no path or wildcard", host)
		}
		p.Origins = append(p.Origins, origin)
	}
	for _, name := range variables {
		name = strings.TrimSpace(name)
		if _, set := os.LookupEnv(name); !set {
			return p, fmt.Errorf("--console-env: the variable %q is not set", name)
		}
		p.Variables = append(p.Variables, name)
	}
	return p, nil
}

// literalOrigin leaves no room for a user, a variable or a placeholder to change the host.
var literalOrigin = regexp.MustCompile(`^((?i:https?)://(?:[\w.-]+|\[[0-9A-Fa-f:]+\]))(:\d+)?([/?].*)?$`)

// splitOrigin returns "" for an address that does not spell out its origin.
func splitOrigin(address string) (origin, rest string) {
	parts := literalOrigin.FindStringSubmatch(address)
	if parts == nil {
		return "", address
	}
	origin = strings.ToLower(parts[1])
	if scheme, _, _ := strings.Cut(origin, ":"); scheme+parts[2] != "http:80" && scheme+parts[2] != "https:443" {
		origin += parts[2]
	}
	return origin, parts[3]
}

// Parse reads what the form sends, and marks it as a shadow made in the console.
func Parse(data []byte) (skill.Manifest, error) {
	m, err := manifest.Parse("", data)
	if m.Stage = skill.StageShadow; !Owns(&m) {
		m.Tags = append(m.Tags, Tag)
	}
	return m, err
}

// Owns reports whether a manifest was made in the console.
func Owns(m *skill.Manifest) bool { return slices.Contains(m.Tags, Tag) }

// Check says why a skill may not run. A listed origin is all that it can reach, because the
// HTTP runner follows no redirect to another.
func (p Policy) Check(m *skill.Manifest, view *catalog.View) error {
	var c yamlfile.Faults
	complete := *m
	if err := manifest.Complete(&complete); err != nil { // among much else, it has just one kind of run
		return err
	}
	c.Want(m.Run.HTTP != nil || m.Run.Steps != nil, "run", "the console makes only http and steps skills")
	c.Want(m.Stage == skill.StageShadow && m.TrafficRatio == nil, "stage", "a skill made in the console starts in shadow, with no traffic_ratio")
	c.Want(Owns(m), "tags", "must hold %s", Tag)
	c.Want(!Displaced(m.Name, view), "name", "%s belongs to a skill that was not made in the console; choose another name", m.Name)
	for _, name := range m.RequiredEnvVars {
		c.Want(slices.Contains(p.Variables, name), "required_env_vars", "%s is not listed; start the gateway with --console-env %[1]s", name)
	}
	if h := m.Run.HTTP; h != nil {
		origin, _ := splitOrigin(h.URL)
		c.Want(origin != "", "run.http.url", "must spell out its host, with no user or variable before the path")
		c.Want(origin == "" || slices.Contains(p.Origins, origin), "run.http.url", "%s is not listed; start the gateway with --console-host %[1]s", origin)
		for name := range h.Headers {
			c.Want(!strings.EqualFold(name, "Host"), "run.http.headers", "may not set Host")
		}
	}
	return c.Err()
}

// CheckNew is Check for a version that is about to be stored.
func (p Policy) CheckNew(m *skill.Manifest, c *catalog.Catalog) error {
	var faults yamlfile.Faults
	// What was decided for an earlier version of this number would apply to this one, and could make it live.
	_, decided := cmp.Or(c.Rollout(m.Name), &catalog.Rollout{}).Versions[m.Version]
	faults.Want(!decided && c.View().Version(m.Name, m.Version) == nil, "version", "%s has been used; give a higher one", m.Version)
	return errors.Join(p.Check(m, c.View()), faults.Err())
}

// Displaced reports whether a skill from elsewhere has the name. That one keeps it, whichever came first.
func Displaced(name string, view *catalog.View) bool {
	s := view.Skill(name)
	return s != nil && slices.ContainsFunc(s.Versions, func(v *catalog.Version) bool { return !Owns(v.Manifest) })
}

func (p Policy) lookupEnv(name string) (string, bool) {
	if !slices.Contains(p.Variables, name) {
		return "", false
	}
	return os.LookupEnv(name)
}
