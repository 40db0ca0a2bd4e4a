package gateway

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

func mountConsole(o *Options) {
	o.Admin = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { respond(w, http.StatusOK, Operator(r)) })
	o.Pages = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `"page"`) })
}

func TestEachKeyOpensItsOwn(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	g := start(b, withKeys, mountConsole)
	for key, want := range map[string]struct{ session, admin int }{
		"": {401, 401}, appKey + "x": {401, 401}, appKey: {200, 403}, otherKey: {403, 403},
		operatorAna: {200, 200}, g.asUser("u1", nil).key: {200, 403},
	} {
		g.as(key).want(want.session, "POST s/requests", "hello")
		g.as(key).want(want.admin, "GET /admin/me", "")
		equal(t, "page", g.as(key).want(200, "GET /index.html", "").Str, "page")
	}
	equal(t, "operator", g.as(operatorAna).want(200, "GET /admin/me", "").text("id"), "ana")
}

func TestNoKeysMeansLoopbackOnly(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), "", mountConsole, func(o *Options) {
		_, err := Listen("0.0.0.0:0", o.Config)
		contains(t, err.Error(), "loopback only")
		bare, err := Listen(":0", o.Config)
		if err != nil {
			t.Fatal(err)
		}
		contains(t, bare.Addr().String(), "127.0.0.1:")
		bare.Close()
	})
	equal(t, "operator", g.want(200, "GET /admin/me", "", "Origin", g.url).text("id"), "operator")
	g.want(200, "GET /admin/me", "", "Host", "localhost:8080")
	g.want(200, "GET /admin/me", "", "Host", "[::1]:8080")
	for _, path := range []string{"/", "/admin/me", "s/events"} {
		g.want(403, "GET "+path, "", "Host", "localhost.shop.example")
		g.want(403, "GET "+path, "", "Origin", "https://shop.example")
		g.want(403, "GET "+path, "", "Origin", "http://127.0.0.1:1")
		g.want(403, "GET "+path, "", "Origin", "null")
	}
}

func TestListedOriginsMayCall(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), withKeys+"  origins: [https://shop.example]")
	const allow = "Access-Control-Allow-Origin"
	listed := g.as("").want(204, "OPTIONS s/requests", "", "Origin", "https://shop.example")
	equal(t, "listed", listed.header.Get(allow), "https://shop.example")
	equal(t, "not listed", g.as("").want(405, "OPTIONS s/requests", "", "Origin", "https://other.example").header.Get(allow), "")
}

func TestTokensAreChecked(t *testing.T) {
	t.Parallel()
	public, private, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKIXPublicKey(public)
	text := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
	g := start(testbed.New(t), withKeys+"    signed: {tokens: {issuer: login, public_key: "+string(wire.JSON(string(text)))+"}}")
	g.asUser("u1", nil).want(200, "GET /v1/models", "")
	for cause, more := range map[string]jwt.MapClaims{
		"expired": {"exp": time.Now().Add(-time.Hour).Unix()}, "exp claim": {"exp": nil}, "no sub": {"sub": nil},
		"audience": {"aud": "other"}, "signature": {"aud": "signed"}, "not valid yet": {"nbf": time.Now().Add(time.Hour).Unix()},
	} {
		contains(t, g.asUser("u1", more).want(401, "GET /v1/models", "").text("error.message"), cause)
	}
	try := func(status int, method jwt.SigningMethod, key any, issuer string) {
		token, err := jwt.NewWithClaims(method, jwt.MapClaims{"sub": "u1", "aud": "signed", "iss": issuer, "exp": time.Now().Unix() + 60}).SignedString(key)
		g.Must(err)
		g.as(token).want(status, "GET /v1/models", "")
	}
	try(200, jwt.SigningMethodEdDSA, private, "login")
	try(401, jwt.SigningMethodEdDSA, private, "elsewhere")
	try(401, jwt.SigningMethodHS256, text, "login")
	try(401, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "login")
}

func TestAUserOpensOnlyTheirOwnSessions(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("", b.Skill("me", "", func(_ context.Context, call *skill.Call, _ testbed.Text) (any, error) { return call.Context.User, nil }))
	g := start(b, withKeys)
	ann, bob := g.asUser("ann", jwt.MapClaims{"roles": []string{"buyer"}}), g.asUser("bob", nil)
	const claiming = `{"id":"r","skill":"me","arguments":{"text":""},"user":{"id":"boss","roles":["supervisor"]}}`
	session := ann.want(202, "POST s/requests?wait=0", claiming).text("session")
	for _, who := range []rig{ann, g} {
		equal(t, "user", who.want(200, "GET "+session+"/requests/r?wait=30", "").text("data"), `{"id":"ann","roles":["buyer"]}`)
	}
	bob.want(202, "GET s/requests/r", "")
	bob.want(202, "GET "+session+"/requests/r", "")
	equal(t, "user", bob.want(200, "POST "+session+"/requests", claiming).text("data"), `{"id":"bob"}`)
	ann.want(403, "POST s/calls/c/complete", `{"result":{"status":"ok"}}`)
	ann.want(403, "GET /v1/apps/other/sessions/s/events", "")
	ann.want(202, "GET "+strings.Repeat("s", 93)+"/requests/r", "")
	ann.want(400, "GET "+strings.Repeat("s", 94)+"/requests/r", "")
}

func TestNobodyButAnAppSaysWhoApproves(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	refund, message := refunds(b, "{roles: [supervisor]}")
	g := start(b, withKeys)
	ann := g.asUser("ann", nil)
	asked := ann.want(202, "POST s/requests", message)
	approve := "POST " + asked.text("session") + "/calls/" + asked.text("approval.call") + "/approve"
	events := ann.stream("GET s/events", "")
	const boss = `{"by":{"id":"boss","roles":["supervisor"]}}`
	ann.want(202, approve, boss)
	contains(t, last(events.through("approval_refused")).data, `"by":{"id":"ann"}`)
	g.as(operatorAna).want(202, approve, boss)
	contains(t, last(events.through("approval_resolved")).data, `"by":{"id":"ana","roles":["supervisor"]}`)
	events.through("reply")
	equal(t, "runs", refund.Runs.Load(), 1)
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), withKeys)
	_, more := g.asUser("ann", jwt.MapClaims{"exp": time.Now().Add(2*time.Second - clockSkew).Unix()}).stream("GET s/events", "").next()
	equal(t, "the stream went on", more || g.Ctx.Err() != nil, false)
}

func TestLimitsBindEachCallerAlone(t *testing.T) {
	t.Parallel()
	g := start(testbed.New(t), withKeys+"  user_limits: {requests_per_second: 0.01}\n  app_limits: {open_requests: 1}")
	g.asUser("ann", nil).want(200, "GET /v1/models", "")
	equal(t, "pause", g.asUser("ann", nil).want(429, "GET /v1/models", "").header.Get("Retry-After"), "1")
	g.asUser("bob", nil).want(200, "GET /v1/models", "")
	g.stream("GET s/events", "")
	contains(t, g.want(429, "GET /v1/models", "").text("error.message"), "1 open")
	g.as(otherKey).want(200, "GET /v1/models", "")
}
