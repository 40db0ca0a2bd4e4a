package config

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/event"
)

// Gateway holds the settings of the HTTP gateway.
type Gateway struct {
	Operators map[string]Operator   `json:"operators,omitempty"`
	Apps      map[string]GatewayApp `json:"apps,omitempty"`
	// Origins lists the web pages, beside the gateway's own, that may call it.
	Origins []string `json:"origins,omitempty"`
	// AppLimits bind each app's keys together, and each operator. UserLimits bind each end user.
	AppLimits  Limits `json:"app_limits,omitzero"`
	UserLimits Limits `json:"user_limits,omitzero"`
}

// Operator is a person who may use the console, and every app's sessions.
type Operator struct {
	Key Secret `json:"key"`
	// Roles decide which calls the operator may approve.
	Roles []string `json:"roles,omitempty"`
}

// GatewayApp says how one app gets in, and where its events go.
type GatewayApp struct {
	Keys     []Secret           `json:"keys,omitempty"`
	Tokens   *Tokens            `json:"tokens,omitempty"`
	Webhooks map[string]Webhook `json:"webhooks,omitempty"`
}

// Tokens says how to check the JWTs of an app's end users.
type Tokens struct {
	Secret    Secret `json:"secret,omitempty"`
	PublicKey string `json:"public_key,omitempty"`
	// Audience tells which app a token is for. It is the app's name unless set.
	Audience string `json:"audience,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
}

// Webhook is a receiver of an app's events.
type Webhook struct {
	URL    string       `json:"url"`
	Secret Secret       `json:"secret"`
	Events []event.Type `json:"events,omitempty"`
}

// Limits bound one caller on one gateway.
type Limits struct {
	RequestsPerSecond float64 `json:"requests_per_second,omitempty"`
	OpenRequests      int64   `json:"open_requests,omitempty"`
}

// Secret is text without the line end that a secret made from a file often has.
type Secret string

// UnmarshalText trims the text.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret(strings.TrimSpace(string(text)))
	return nil
}

// Open reports whether there is no key of any kind, so that whoever connects is an operator.
func (g *Gateway) Open() bool {
	for _, app := range g.Apps {
		if len(app.Keys) > 0 || app.Tokens != nil {
			return false
		}
	}
	return len(g.Operators) == 0
}

// Key returns what checks a token's signature: the secret's bytes, or a public key.
func (t *Tokens) Key() (any, error) {
	if t.PublicKey == "" {
		return []byte(t.Secret), nil
	}
	block, _ := pem.Decode([]byte(t.PublicKey))
	if block == nil || block.Type != "PUBLIC KEY" {
		return nil, errors.New("must be PEM text that begins with -----BEGIN PUBLIC KEY-----")
	}
	return x509.ParsePKIXPublicKey(block.Bytes)
}

// LoadGateway reads the same file as [Load], but with its gateway in place of its models,
// so that neither program needs the other's secrets.
func LoadGateway(path string, getenv func(string) string) (*Config, error) {
	f, err := parse(path)
	if err != nil {
		return nil, err
	}
	f.Drop("models", "embeddings")
	if err := f.ExpandEnv("gateway", getenv); err != nil {
		return nil, err
	}
	c := blank()
	c.Gateway.AppLimits = Limits{RequestsPerSecond: 5000, OpenRequests: 20_000}
	c.Gateway.UserLimits = Limits{RequestsPerSecond: 10, OpenRequests: 32}
	if err := f.Decode(c); err != nil {
		return nil, err
	}
	c.fillDefaults(f)
	k := gatewayChecker{checker: checker{config: c, file: f}, taken: map[string]string{}}
	k.gateway(&c.Gateway)
	if err := k.Err(); err != nil {
		return nil, f.Locate(err)
	}
	return c, nil
}

type gatewayChecker struct {
	checker
	// taken gives the field that first used a key or an audience.
	taken map[string]string
}

func (k *gatewayChecker) gateway(g *Gateway) {
	k.notBlank("apps")
	for _, name := range names(g.Operators) {
		k.key("gateway.operators."+name+".key", g.Operators[name].Key)
	}
	for _, name := range names(g.Apps) {
		field, app := "gateway.apps."+name, g.Apps[name]
		k.name(field, "app", name)
		_, listed := k.config.Apps[name]
		k.Want(listed || k.config.Apps == nil, field, "is not listed under apps, so its requests would be rejected")
		k.Want(len(app.Keys)+len(app.Webhooks) > 0 || app.Tokens != nil, field, "needs keys, tokens or webhooks")
		for _, key := range app.Keys {
			k.key(field+".keys", key)
		}
		if app.Tokens != nil {
			app.Tokens.Audience = cmp.Or(app.Tokens.Audience, name)
			k.tokens(field+".tokens", app.Tokens)
		}
		for _, name := range names(app.Webhooks) {
			hook := app.Webhooks[name]
			if hook.Events == nil {
				hook.Events = []event.Type{event.Reply, event.ApprovalNeeded, event.ApprovalResolved}
			}
			app.Webhooks[name] = hook
			k.name(field+".webhooks."+name, "webhook", name)
			k.webhook(field+".webhooks."+name, hook)
		}
	}
	for _, origin := range g.Origins {
		u, ok := webAddress(origin)
		k.Want(ok && origin == strings.ToLower(u.Scheme+"://"+u.Host), "gateway.origins",
			"%.100q must be like https://shop.example, in lower case and with no path", origin)
	}
	k.Want(len(g.Origins) == 0 || !g.Open(), "gateway.origins", "needs keys or tokens; without them no other page may call")
	k.limits("gateway.app_limits", g.AppLimits)
	k.limits("gateway.user_limits", g.UserLimits)
}

func (k *gatewayChecker) name(field, kind, name string) {
	err := event.CheckName(kind, name)
	k.Want(err == nil, field, "%v", err)
}

func (k *gatewayChecker) unique(field, kind, value string) {
	first, taken := k.taken[kind+value]
	k.Want(!taken, field, "has the same %s as %s", kind, first)
	k.taken[kind+value] = cmp.Or(first, field)
}

func (k *gatewayChecker) key(field string, key Secret) {
	k.Want(len(key) >= 16, field, "a key needs at least 16 characters; make one with `openssl rand -hex 24`")
	k.unique(field, "key", string(key))
}

func (k *gatewayChecker) tokens(field string, t *Tokens) {
	k.Want((t.Secret == "") != (t.PublicKey == ""), field, "needs either secret or public_key")
	k.Want(t.Secret == "" || len(t.Secret) >= 32, field+".secret", "needs at least 32 characters")
	_, err := t.Key()
	k.Want(err == nil, field+".public_key", "%v", err)
	k.unique(field+".audience", "audience", t.Audience)
}

func (k *gatewayChecker) webhook(field string, hook Webhook) {
	_, ok := webAddress(hook.URL)
	k.Want(ok, field+".url", "must be an http or https address")
	secret, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(string(hook.Secret), "whsec_"))
	k.Want(err == nil && len(secret) >= 24, field+".secret",
		"must be whsec_ and at least 24 bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`")
	k.Want(len(hook.Events) > 0, field+".events", "needs at least one type of event")
	if i := slices.IndexFunc(hook.Events, func(t event.Type) bool { return !t.Public() }); i >= 0 {
		k.Want(false, field+".events", "%.64q is not a type of event, such as reply or approval_needed", hook.Events[i])
	}
}

func (k *gatewayChecker) limits(field string, l Limits) {
	k.Want(l.RequestsPerSecond > 0 && l.RequestsPerSecond <= 1e7, field+".requests_per_second", "must be over 0, and at most 10000000")
	k.Want(l.OpenRequests > 0, field+".open_requests", "must be over 0")
}

func webAddress(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
