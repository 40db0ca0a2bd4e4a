package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
)

type kind int

const (
	local    kind = iota // anyone on loopback, when there are no keys
	operator             // an operator's key
	service              // an app's key
	endUser              // an end user's token
)

// caller is who sent a request.
type caller struct {
	kind kind
	// app is the only one that the caller may use, or "" for all.
	app string
	// person is nil for a service.
	person  *event.User
	limits  config.Limits
	expires time.Time
}

// user returns on whose behalf a request runs, given whom the caller named.
func (c *caller) user(named *event.User) *event.User {
	if c.kind == endUser {
		return c.person
	}
	return named
}

// by returns who a control message is from, given whom the caller named.
func (c *caller) by(named *event.User) *event.User {
	if c.kind == service || c.kind == local && named != nil {
		return named
	}
	return c.person
}

// own gives a session's name as it is stored. An end user's names begin with a hash of who they
// are, so no name leads to another's session, and nobody has to remember who came first.
func (c *caller) own(name string) string {
	if c.kind != endUser {
		return name
	}
	prefix := "u-" + digest([]byte(c.person.ID)) + "-"
	return prefix + strings.TrimPrefix(name, prefix)
}

// digest is the first 128 bits of SHA-256, in hex.
func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// session returns the one that the path names, if the caller may use it.
func (g *gateway) session(r *http.Request, c *caller) (client.Session, error) {
	app, name := r.PathValue("app"), r.PathValue("session")
	s := g.client.Session(app, c.own(name))
	if c.app != "" && c.app != app {
		return s, forbidden("this key or token is for the app %s", c.app)
	}
	for _, err := range []error{event.CheckName("app", app), event.CheckName("session", name)} {
		if err != nil {
			return s, invalid("%v", err)
		}
	}
	if event.CheckName("session", s.ID()) != nil {
		return s, invalid("an end user's session name is at most 93 characters")
	}
	return s, nil
}
