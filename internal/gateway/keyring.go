package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
)

// clockSkew is how far the clock of whoever signs tokens may be off.
const clockSkew = 30 * time.Second

// keyring tells who a request is from.
type keyring struct {
	// anyone is set when there are no keys.
	anyone     *caller
	keys       []key
	signers    map[string]signer // by audience
	userLimits config.Limits
}

type key struct {
	hash [sha256.Size]byte
	*caller
}

// signer is whoever makes the tokens of one app's end users.
type signer struct {
	app, issuer string
	key         any
}

type claims struct {
	jwt.RegisteredClaims
	Roles      jwt.ClaimStrings `json:"roles"`
	Attributes json.RawMessage  `json:"attributes"`
}

func newKeyring(c *config.Gateway) (*keyring, error) {
	k := &keyring{signers: map[string]signer{}, userLimits: c.UserLimits}
	if c.Open() {
		k.anyone = &caller{kind: local, person: &event.User{ID: "operator"}, limits: c.AppLimits}
	}
	add := func(secret config.Secret, who caller) {
		who.limits = c.AppLimits
		k.keys = append(k.keys, key{sha256.Sum256([]byte(secret)), &who})
	}
	for name, o := range c.Operators {
		add(o.Key, caller{kind: operator, person: &event.User{ID: name, Roles: o.Roles}})
	}
	for name, app := range c.Apps {
		for _, secret := range app.Keys {
			add(secret, caller{kind: service, app: name})
		}
		if t := app.Tokens; t != nil {
			key, err := t.Key()
			if err != nil {
				return nil, err
			}
			k.signers[t.Audience] = signer{name, t.Issuer, key}
		}
	}
	return k, nil
}

func (k *keyring) identify(r *http.Request) (*caller, error) {
	if k.anyone != nil {
		return k.anyone, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return nil, errors.New("send a key or token in a header such as Authorization: Bearer KEY")
	}
	var found *caller
	hash := sha256.Sum256([]byte(secret))
	for _, each := range k.keys {
		if subtle.ConstantTimeCompare(hash[:], each.hash[:]) == 1 {
			found = each.caller
		}
	}
	switch {
	case found != nil:
		return found, nil
	case strings.Count(secret, ".") == 2:
		return k.endUser(secret)
	}
	return nil, errors.New("the key is not known")
}

// tokenParser needs no list of algorithms: each of them refuses a key of another's type.
var tokenParser = jwt.NewParser(jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))

func (k *keyring) endUser(token string) (*caller, error) {
	var c claims
	var from signer
	_, err := tokenParser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) {
		for _, audience := range c.Audience {
			if s, ok := k.signers[audience]; ok {
				from = s
				return s.key, nil
			}
		}
		return nil, errors.New("its aud is no app's audience")
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("the token is refused: %w", err)
	case c.Subject == "":
		return nil, errors.New("the token has no sub")
	case from.issuer != "" && c.Issuer != from.issuer:
		return nil, errors.New("the token's iss is not the app's issuer")
	}
	return &caller{kind: endUser, app: from.app, limits: k.userLimits, expires: c.ExpiresAt.Add(clockSkew),
		person: &event.User{ID: c.Subject, Roles: c.Roles, Attributes: c.Attributes}}, nil
}
