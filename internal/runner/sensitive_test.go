package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

func TestSensitiveArgumentsStayOutOfTheLog(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, string(body), http.StatusInternalServerError)
	}))
	defer echo.Close()
	quoting := skill.Builtin{Name: "pay", Run: func(_ context.Context, call *skill.Call) (skill.Result, error) {
		return skill.Result{}, fmt.Errorf("cannot pay with %s", call.Arguments)
	}}
	for name, run := range map[string]skill.Run{"http": {HTTP: &skill.HTTP{URL: echo.URL}}, "builtin": {Builtin: "pay"}} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			loaded, err := Open(t.Context(), skill.Manifest{Name: "pay", Sensitive: []string{"cards.number", "code"}, Run: run},
				Options{Builtins: []skill.Builtin{quoting}, Log: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug,
					ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
						if a.Key == slog.TimeKey {
							return slog.Attr{}
						}
						return a
					}}))})
			if err != nil {
				t.Fatal(err)
			}
			loaded[0].Runner.Run(t.Context(), &skill.Call{Arguments: json.RawMessage(`{"order":"A-7","cards":[{"number":"4111 1111"}],"code":987}`)})
			if got := log.String(); strings.Contains(got, "4111") || strings.Contains(got, "987") || !strings.Contains(got, "A-7") {
				t.Errorf("the log is %q", got)
			}
		})
	}
}
