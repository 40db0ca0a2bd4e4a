package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/internal/launch"
)

func TestABadManifestNamesFileLineAndField(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a,b") // a comma does not split the path
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "skill.yaml"), []byte("name: a\nverson: 1.0.0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	status := launch.Program{Commands: &command{}}.Run(t.Context(), []string{"--skills", dir}, &launch.Console{Out: &out, Err: &out})
	if status != 1 || !strings.Contains(out.String(), "skill.yaml:2") || !strings.Contains(out.String(), "verson") {
		t.Errorf("status %d: %s", status, &out)
	}
}
