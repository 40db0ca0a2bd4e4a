package gateway

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// guardBrowsers keeps other sites' pages out. With no keys, nothing else would stop a page from
// posting to loopback, or from pointing a name of its own there. With keys, a page must send one
// in a header, which a browser allows only for the listed origins.
func (g *gateway) guardBrowsers(next http.Handler) http.Handler {
	open := g.Config.Gateway.Open()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h, origin := w.Header(), r.Header.Get("Origin")
		h.Set("X-Content-Type-Options", "nosniff")
		switch {
		case open && !loopback((&url.URL{Host: r.Host}).Hostname()):
			g.fail(w, r, forbidden("with no keys, the Host must be localhost or a loopback address"))
			return
		case open && origin != "" && origin != "http://"+r.Host:
			g.fail(w, r, forbidden("with no keys, pages of another Origin may not call"))
			return
		case slices.Contains(g.Config.Gateway.Origins, origin):
			h.Set("Vary", "Origin")
			h.Set("Access-Control-Allow-Origin", origin)
			h.Set("Access-Control-Expose-Headers", "Location, Retry-After, Skillbus-Session, X-Should-Retry")
			if r.Method == http.MethodOptions {
				h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
				h.Set("Access-Control-Allow-Headers", cmp.Or(r.Header.Get("Access-Control-Request-Headers"), "Authorization"))
				h.Set("Access-Control-Max-Age", "3600")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func loopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
