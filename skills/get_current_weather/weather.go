// Package weather is the skill that reports the current weather from Open-Meteo.
package weather

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/skillbus/skillbus/skill"
)

const maxReplyBytes = 1 << 20

type input struct {
	Location string `json:"location"`
	Unit     string `json:"unit,omitempty"`
}

type output struct {
	Location    string   `json:"location" jsonschema:"The place that the name was taken to mean"`
	Time        string   `json:"local_time"`
	Conditions  string   `json:"conditions,omitempty"`
	Temperature float64  `json:"temperature"`
	FeelsLike   *float64 `json:"feels_like,omitempty"`
	Unit        string   `json:"unit"`
	Humidity    *float64 `json:"humidity_percent,omitempty"`
	Wind        *float64 `json:"wind_kmh,omitempty"`
	Source      string   `json:"source"`
}

type service struct{ geocodingURL, forecastURL string }

// New returns the skill. An empty base URL stands for Open-Meteo's own.
func New(geocodingURL, forecastURL string) skill.Builtin {
	s := service{
		geocodingURL: strings.TrimSuffix(cmp.Or(geocodingURL, "https://geocoding-api.open-meteo.com"), "/") + "/v1/search",
		forecastURL:  strings.TrimSuffix(cmp.Or(forecastURL, "https://api.open-meteo.com"), "/") + "/v1/forecast",
	}
	return skill.Func("get_current_weather", s.current)
}

func (s service) current(ctx context.Context, _ *skill.Call, in input) (output, error) {
	place, err := s.locate(ctx, strings.TrimSpace(in.Location))
	if err != nil {
		return output{}, err
	}
	unit := cmp.Or(in.Unit, "celsius")
	var reply struct {
		Current struct {
			Time        string   `json:"time"`
			Code        *int     `json:"weather_code"`
			Temperature *float64 `json:"temperature_2m"`
			FeelsLike   *float64 `json:"apparent_temperature"`
			Humidity    *float64 `json:"relative_humidity_2m"`
			Wind        *float64 `json:"wind_speed_10m"`
		} `json:"current"`
	}
	err = get(ctx, s.forecastURL, &reply, url.Values{
		"latitude":         {strconv.FormatFloat(place.Latitude, 'f', -1, 64)},
		"longitude":        {strconv.FormatFloat(place.Longitude, 'f', -1, 64)},
		"current":          {"weather_code,temperature_2m,apparent_temperature,relative_humidity_2m,wind_speed_10m"},
		"temperature_unit": {unit},
		"timezone":         {"auto"},
	})
	if err != nil {
		return output{}, err
	}
	now := reply.Current
	if now.Temperature == nil {
		return output{}, skill.Errorf(skill.ServiceUnavailable, "the weather service has no reading for %s", place)
	}
	out := output{
		Location: place.String(), Time: now.Time, Temperature: *now.Temperature, FeelsLike: now.FeelsLike,
		Unit: unit, Humidity: now.Humidity, Wind: now.Wind, Source: "Open-Meteo.com",
	}
	if now.Code != nil {
		out.Conditions = conditions[*now.Code]
	}
	return out, nil
}

type place struct {
	Name      string  `json:"name"`
	Region    string  `json:"admin1"`
	Country   string  `json:"country"`
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

func (p place) String() string {
	parts := slices.DeleteFunc([]string{p.Name, p.Region, p.Country}, func(s string) bool { return s == "" })
	return strings.Join(slices.Compact(parts), ", ")
}

func (s service) locate(ctx context.Context, name string) (place, error) {
	if name == "" {
		return place{}, skill.Errorf(skill.InputInvalid, "the location is blank")
	}
	query := url.Values{"name": {name}, "count": {"1"}}
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.Is(unicode.Han, r) }) {
		query.Set("language", "zh")
	}
	var reply struct {
		Results []place `json:"results"`
	}
	if err := get(ctx, s.geocodingURL, &reply, query); err != nil {
		return place{}, err
	}
	if len(reply.Results) == 0 {
		return place{}, &skill.Error{
			Code: skill.NotFound, Message: fmt.Sprintf("no place is called %q", name),
			Suggestion: "Try the town's English name alone, or ask the user for a larger town nearby.",
		}
	}
	return reply.Results[0], nil
}

func get(ctx context.Context, endpoint string, reply any, query url.Values) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return cmp.Or[error](ctx.Err(), skill.Errorf(skill.ServiceUnavailable, "the weather service cannot be reached"))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return skill.Errorf(skill.ServiceUnavailable, "the weather service answered with status %d", response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(reply); err != nil {
		return fmt.Errorf("read the weather service's reply: %w", err)
	}
	return nil
}

// conditions names the WMO weather codes that Open-Meteo uses.
var conditions = map[int]string{
	0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
	51: "light drizzle", 53: "drizzle", 55: "heavy drizzle", 56: "light freezing drizzle", 57: "heavy freezing drizzle",
	61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "heavy freezing rain",
	71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
	80: "light showers", 81: "showers", 82: "violent showers", 85: "light snow showers", 86: "heavy snow showers",
	95: "thunderstorm", 96: "thunderstorm with light hail", 99: "thunderstorm with heavy hail",
}
