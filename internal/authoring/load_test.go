package authoring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheHighestLiveVersionIsOffered(t *testing.T) {
	path := filepath.Join(t.TempDir(), "skills.jsonl")
	err := os.WriteFile(path, []byte(`{"name": "a", "description": "x", "version": "1.9.0"}
		{"name": "a", "description": "x", "version": "1.10.0"}
		{"name": "a", "description": "x", "version": "2.0.0", "stage": "shadow"}
		{"name": "b", "description": "x", "stage": "disabled"}
		{"name": "a", "description": "y", "version": "1.9.0"}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	skills, err := Load([]string{path}, nil)
	if err == nil || !strings.Contains(err.Error(), "skills.jsonl:5: a 1.9.0 is also in") {
		t.Errorf("a repeat gives %v", err)
	}
	if got, err := Offered(t.Context(), skills, nil); err != nil || len(got) != 1 || got[0].Version != "1.10.0" {
		t.Errorf("got %+v, %v; want a 1.10.0", got, err)
	}
}

func TestAFileNamedTwiceIsReadOnce(t *testing.T) {
	if skills, err := Load([]string{"../../examples/shop", "../../examples/shop/lookup_order"}, nil); len(skills) != 5 || err != nil {
		t.Errorf("got %d skills, %v", len(skills), err)
	}
}
