package skills_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/selection"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skills"
)

func TestManifestsFitTheirCode(t *testing.T) {
	// No case may reach the network, so the weather service's URLs are unusable.
	builtins := skills.Builtins(func(name string) string {
		return map[string]string{"WEATHER_GEOCODING_URL": ":", "WEATHER_FORECAST_URL": ":"}[name]
	})
	loaded, err := manifest.LoadFS(skills.FS)
	if err != nil || len(loaded) != len(builtins) {
		t.Fatalf("loaded %d manifests for %d builtins: %v", len(loaded), len(builtins), err)
	}
	var all []*skill.Manifest
	for _, s := range loaded {
		all = append(all, &s.Manifest)
	}
	index := selection.New(all, nil)

	for _, m := range all {
		i := slices.IndexFunc(builtins, func(b skill.Builtin) bool { return b.Name == m.Run.Builtin })
		if i < 0 {
			t.Fatalf("%s has no code", m.Name)
		}
		if err := manifest.Bind(m, builtins[i]); err != nil {
			t.Error(err)
		}
		for _, c := range m.Tests {
			got, err := builtins[i].Run(t.Context(), &skill.Call{Arguments: c.Arguments})
			if err != nil || got.Code != c.ErrorCode || !strings.Contains(string(got.Data), string(c.Data)) {
				t.Errorf("%s, %s: got %+v, %v", m.Name, c.Name, got, err)
			}
		}
		for _, trigger := range m.Triggers {
			if got := index.Search(t.Context(), trigger, nil, 1); len(got) == 0 || got[0].Name != m.Name {
				t.Errorf("%q finds %+v; want %s", trigger, got, m.Name)
			}
		}
	}
}
