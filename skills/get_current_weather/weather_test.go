package weather

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

const paris = `{"results":[{"name":"Paris","admin1":"Texas","country":"United States","latitude":33.66094,"longitude":-95.55551}]}`

func TestReport(t *testing.T) {
	const name = "Paris, Texas&count=9#"
	queries := make(chan url.Values, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		queries <- r.URL.Query()
		fmt.Fprint(w, map[string]string{
			"/v1/search": paris,
			"/v1/forecast": `{"current":{"time":"2026-01-05T09:15","weather_code":71,"temperature_2m":0,
				"apparent_temperature":null,"relative_humidity_2m":80,"wind_speed_10m":12.5}}`,
		}[r.URL.Path])
	}))
	defer server.Close()

	got, err := New(server.URL, server.URL+"/").Run(t.Context(), &skill.Call{Arguments: fmt.Appendf(nil, `{"location":%q,"unit":"fahrenheit"}`, name)})
	const want = `{"location":"Paris, Texas, United States","local_time":"2026-01-05T09:15","conditions":"light snow",` +
		`"temperature":0,"unit":"fahrenheit","humidity_percent":80,"wind_kmh":12.5,"source":"Open-Meteo.com"}`
	if err != nil || string(got.Data) != want {
		t.Fatalf("got %s, %v; want %s", got.Data, err, want)
	}
	search, forecast := <-queries, <-queries
	if search.Get("name") != name || forecast.Get("longitude") != "-95.55551" || forecast.Get("temperature_unit") != "fahrenheit" {
		t.Errorf("asked %v, then %v", search, forecast)
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    skill.Code
	}{
		"unknown place": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"generationtime_ms":0.5}`) }, skill.NotFound},
		"no reading":    {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, paris) }, skill.ServiceUnavailable},
		"rate limit":    {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }, skill.ServiceUnavailable},
		"cut off":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, skill.ServiceUnavailable},
	} {
		server := httptest.NewServer(c.handler)
		got, err := New(server.URL, server.URL).Run(t.Context(), &skill.Call{Arguments: []byte(`{"location":"Paris"}`)})
		if err != nil || got.Code != c.want {
			t.Errorf("%s: got %+v, %v; want %s", name, got, err, c.want)
		}
		server.Close()
	}
}
