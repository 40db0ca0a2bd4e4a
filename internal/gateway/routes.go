package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/skillbus/skillbus/event"
)

const sessionPath = "/v1/apps/{app}/sessions/{session}"

// route answers an admitted caller. An error that it returns becomes the response.
type route func(http.ResponseWriter, *http.Request, *caller) error

func (g *gateway) routes() map[string]route {
	return map[string]route{
		"POST " + sessionPath + "/requests":                    g.submit,
		"GET " + sessionPath + "/requests/{request}":           g.poll,
		"POST " + sessionPath + "/requests/{request}/cancel":   g.control(event.Cancel),
		"POST " + sessionPath + "/requests/{request}/feedback": g.control(event.Feedback),
		"POST " + sessionPath + "/calls/{call}/approve":        g.control(event.Approve),
		"POST " + sessionPath + "/calls/{call}/deny":           g.control(event.Deny),
		"POST " + sessionPath + "/calls/{call}/cancel":         g.control(event.Cancel),
		"POST " + sessionPath + "/calls/{call}/complete":       g.control(event.Complete),
		"DELETE " + sessionPath:                                g.control(event.Erase),
		"GET " + sessionPath + "/events":                       g.events,
		"GET /v1/models":                                       g.models,
		"GET /v1/models/{model}":                               g.model,
		"POST /v1/chat/completions":                            g.chat,
	}
}

func (g *gateway) handler() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for pattern, serve := range g.routes() {
		mux.Handle(pattern, g.admit(serve))
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Allow"] = allowed
			g.fail(w, r, refuse(http.StatusMethodNotAllowed, "method_not_allowed", "use %s", strings.Join(allowed, " or ")))
		})
	}
	var unknown http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.fail(w, r, refuse(http.StatusNotFound, "not_found", "there is no such route; /v1/openapi.json lists them"))
	})
	mux.Handle("/v1/", unknown)
	mux.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { respond(w, http.StatusOK, openAPI()) })
	if g.Admin != nil {
		mux.Handle(AdminPath, g.admit(g.admin))
	}
	if g.Pages != nil {
		mux.Handle("/", g.Pages)
	} else {
		mux.Handle("/", unknown)
	}
	return g.guardBrowsers(mux)
}

// admit lets through a caller who is known and within their limits.
func (g *gateway) admit(serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		c, err := g.keys.identify(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			g.fail(w, r, refuse(http.StatusUnauthorized, "unauthorized", "%v", err))
			return
		}
		leave, err := g.limits.enter(c)
		if err == nil {
			defer leave()
			err = serve(w, r, c)
		}
		if err != nil {
			g.fail(w, r, err)
		}
	}
}

type operatorKey struct{}

// Operator returns who called Options.Admin. With no keys that is a user named "operator", with no roles.
func Operator(r *http.Request) *event.User {
	who, _ := r.Context().Value(operatorKey{}).(*event.User)
	return who
}

func (g *gateway) admin(w http.ResponseWriter, r *http.Request, c *caller) error {
	if c.app != "" {
		return forbidden("this needs an operator's key")
	}
	end := g.drained
	if r.Method == http.MethodGet { // it may be a stream, and is safe to ask for again
		end = g.stopping
	}
	ctx, cancel := until(context.WithValue(r.Context(), operatorKey{}, c.person), end)
	defer cancel()
	r.Body = http.MaxBytesReader(w, r.Body, event.MaxBytes)
	g.Admin.ServeHTTP(w, r.WithContext(ctx))
	return nil
}
