package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/config"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "skillbus.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachProgramNeedsOnlyItsOwnVariables(t *testing.T) {
	path := saved(t, `
models: {local: {base_url: "${MODEL_URL}", model: m}}
agents: {default: {models: [local]}}
gateway:
  apps: {shop: {keys: ["${SHOP_KEY}"]}}
  app_limits: {open_requests: "${OPEN}"}
`)
	if _, err := config.Load(path, func(name string) string { return map[string]string{"MODEL_URL": "http://localhost/v1"}[name] }); err != nil {
		t.Error(err)
	}
	c, err := config.LoadGateway(path, func(name string) string {
		return map[string]string{"SHOP_KEY": "0123456789abcdef\n", "OPEN": "7"}[name]
	})
	if err != nil {
		t.Fatal(err)
	}
	if g := c.Gateway; g.Apps["shop"].Keys[0] != "0123456789abcdef" || g.AppLimits != (config.Limits{RequestsPerSecond: 5000, OpenRequests: 7}) {
		t.Errorf("got %+v", g)
	}
}

func TestGatewayFaultsNameTheirPlace(t *testing.T) {
	const key = "0123456789abcdef"
	for line, want := range map[string]string{
		`apps: {shop: {keys: ["${UNSET}"]}}`:                         "gateway.apps.shop.keys.0: the environment variable UNSET",
		`apps: {shop: {keys: [short]}}`:                              "gateway.apps.shop.keys: a key needs",
		`apps: {shop: {key: x}}`:                                     "gateway.apps.shop.key: unknown field; did you mean keys?",
		`apps: {shop: }`:                                             "gateway.apps.shop: needs keys",
		`apps: {a: {tokens: {}}}`:                                    "gateway.apps.a.tokens: needs either",
		`apps: {a: {tokens: {public_key: x}}}`:                       "gateway.apps.a.tokens.public_key: must be PEM",
		`apps: {a: {webhooks: {h: {url: /x}}}}`:                      "gateway.apps.a.webhooks.h.url: must be an http",
		`apps: {a: {webhooks: {h: {secret: x}}}}`:                    "gateway.apps.a.webhooks.h.secret: must be whsec_",
		`apps: {a: {webhooks: {h: {events: [step]}}}}`:               `gateway.apps.a.webhooks.h.events: "step" is not`,
		`operators: {ana: }`:                                         "gateway.operators.ana.key: a key needs",
		`origins: ["https://a.example/"]`:                            `gateway.origins: "https://a.example/" must be like`,
		`user_limits: {requests_per_second: 0}`:                      "gateway.user_limits.requests_per_second: must be over 0",
		`apps: {a: {keys: [` + key + `]}, b: {keys: [` + key + `]}}`: "gateway.apps.b.keys: has the same key as gateway.apps.a.keys",
	} {
		_, err := config.LoadGateway(saved(t, "gateway:\n  "+line), func(string) string { return "" })
		if err == nil || !strings.Contains(err.Error(), "skillbus.yaml:2: "+want) || strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}
