// Package skills holds the skills that ship with skillbus. Each folder has a manifest and its Go code.
package skills

import (
	"embed"

	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skills/calculate"
	weather "github.com/skillbus/skillbus/skills/get_current_weather"
	searchdocs "github.com/skillbus/skillbus/skills/search_docs"
)

// FS holds each skill's folder with its skill.yaml.
//
//go:embed */skill.yaml
var FS embed.FS

// Builtins returns the code that the manifests in FS name. It does no I/O.
func Builtins(getenv func(string) string) []skill.Builtin {
	return []skill.Builtin{
		calculate.New(),
		searchdocs.New(getenv("DOCS_DIR")),
		weather.New(getenv("WEATHER_GEOCODING_URL"), getenv("WEATHER_FORECAST_URL")),
	}
}
