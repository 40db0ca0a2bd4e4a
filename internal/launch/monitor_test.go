package launch

import (
	"log/slog"
	"net/http"
	"testing"
)

func TestProfilesLeaveOutTheCommandLine(t *testing.T) {
	monitor, err := (&Monitored{Metrics: "127.0.0.1:0"}).Monitor(t.Context(), "test", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer monitor.Close()
	for path, want := range map[string]int{"heap": http.StatusOK, "cmdline": http.StatusNotFound} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, monitor.URL+"/debug/pprof/"+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s answers %d, want %d", path, response.StatusCode, want)
		}
	}
}
