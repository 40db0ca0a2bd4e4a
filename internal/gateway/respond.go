package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// refusal is an error that the caller is told in full. Its form suits OpenAI's clients too.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func (r *refusal) body() any { return map[string]*refusal{"error": r} }

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, event.RequestInvalid, format, args...)
}

func forbidden(format string, args ...any) *refusal {
	return refuse(http.StatusForbidden, "forbidden", format, args...)
}

// explain turns any error into what a caller may know of it, and logs the rest.
func (g *gateway) explain(r *http.Request, err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	if bad, ok := errors.AsType[*event.Error](err); ok {
		return invalid("%s", bad.Message)
	}
	why := "skillbus cannot be reached"
	switch {
	case errors.Is(err, client.ErrFull):
		why = "skillbus has no room for more requests"
	case errors.Is(err, client.ErrNotSetUp):
		why = "no agent worker has started yet"
	case g.stopping.Err() != nil:
		why = "this gateway is stopping"
	}
	if r.Context().Err() == nil {
		g.Bus.Log.WarnContext(r.Context(), why, "route", r.Pattern, "error", err)
	}
	return refuse(http.StatusServiceUnavailable, "unavailable", "%s", why)
}

func (g *gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	why := g.explain(r, err)
	if why.status == http.StatusTooManyRequests || why.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	respond(w, why.status, why.body())
}

func respond(w http.ResponseWriter, status int, value any) {
	body := append(wire.JSON(value), '\n')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no answer
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength <= limit {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
		if err == nil {
			return body, nil
		}
		if _, over := errors.AsType[*http.MaxBytesError](err); !over {
			return nil, invalid("the body did not arrive whole within %v", transferTime)
		}
	}
	return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body is over %d KB", limit>>10)
}

func decode(body []byte, into any) error {
	if !utf8.Valid(body) {
		return invalid("the body is not UTF-8 text")
	}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	}
	if err != nil {
		return invalid("broken JSON: %v", err)
	}
	return nil
}
