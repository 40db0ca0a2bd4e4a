package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/rollout"
	"github.com/skillbus/skillbus/internal/wire"
)

// api serves what only operators may see or do. Requests and control messages go by the gateway's own routes.
func (c *console) api() http.Handler {
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"GET overview":                  c.overview,
		"GET sessions":                  c.sessions,
		"GET sessions/{app}/{session}":  c.story,
		"GET approvals":                 c.approvals,
		"GET skills":                    c.skills,
		"GET skills/{skill}":            c.skill,
		"GET skills/{skill}/shadow":     c.shadow,
		"POST skills/{skill}/{action}":  c.change,
		"GET made":                      c.listMade,
		"POST made":                     c.create,
		"POST made/lint":                c.lint,
		"DELETE made/{skill}/{version}": c.deleteMade,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " "+gateway.AdminPath, 1), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			value, err := answer(r)
			if err != nil {
				status, code := classify(err)
				w.WriteHeader(status)
				value = map[string]event.Error{"error": {Code: code, Message: err.Error()}}
			}
			_, _ = w.Write(wire.JSON(value)) // a caller that has left needs no answer
		})
	}
	return mux
}

// invalid is an error in what the operator sent.
type invalid struct{ error }

func invalidf(format string, args ...any) error { return invalid{fmt.Errorf(format, args...)} }

func classify(err error) (status int, code string) {
	_, bad := errors.AsType[invalid](err)
	switch {
	case bad:
		return http.StatusBadRequest, event.RequestInvalid
	case errors.Is(err, inspect.ErrNoSession), errors.Is(err, catalog.ErrUnknown):
		return http.StatusNotFound, "not_found"
	case errors.Is(err, rollout.ErrRefused), errors.Is(err, made.ErrRefused):
		return http.StatusConflict, "refused"
	}
	return http.StatusServiceUnavailable, "unavailable"
}

func decode(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalidf("the body cannot be read: %w", err)
	}
	return nil
}

// number reads a query's whole number, from 0 to most.
func number(r *http.Request, name string, otherwise, most uint64) (uint64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n > most {
		return 0, invalidf("%s must be a whole number up to %d", name, most)
	}
	return n, nil
}
