package gateway

import (
	"io"
	"net/http"
	"testing"

	"github.com/skillbus/skillbus/internal/testbed"
)

func mountConsole(o *Options) {
	o.Admin = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { respond(w, http.StatusOK, Operator(r)) })
	o.Pages = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `"page"`) })
}

func TestEachKeyOpensItsOwn(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Deploy("")
	g := serve(b, withKeys, mountConsole)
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
	g := serve(testbed.New(t), "", mountConsole, func(o *Options) {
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
