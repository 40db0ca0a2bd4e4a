// Package scaffold writes a new skill that works, for its author to change.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/schemas"
	"github.com/skillbus/skillbus/skill"
)

// templates has the manifest that all kinds share, and a folder of files for each kind that has code.
//
//go:embed templates
var templates embed.FS

// Kinds lists the ways that a new skill can run.
var Kinds = []string{"go", "python", "http", "command"}

// Write makes the folder parent/name, which must not exist, and returns the paths of its files.
func Write(parent, name, kind string) (written []string, err error) {
	if err := manifest.Complete(&skill.Manifest{Name: name, Version: "1.0.0", Description: name, Run: skill.Run{Builtin: name}}); err != nil {
		return nil, err
	}
	if !slices.Contains(Kinds, kind) {
		return nil, fmt.Errorf("the kind %q is not one of %v", kind, Kinds)
	}
	dir := filepath.Join(parent, name)
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already", dir)
	} else if err != nil {
		return nil, err
	}
	write := func(file string, content []byte) {
		written = append(written, filepath.Join(dir, file))
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), content, 0o644))
	}
	values := map[string]string{"Name": name, "Kind": kind, "Variable": strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_URL"}
	code, _ := fs.Glob(templates, "templates/"+kind+"/*") // the pattern is sound
	for _, file := range append([]string{"templates/skill.yaml.tmpl"}, code...) {
		var content bytes.Buffer
		err = errors.Join(err, template.Must(template.ParseFS(templates, file)).Execute(&content, values))
		write(strings.TrimSuffix(path.Base(file), ".tmpl"), content.Bytes())
	}
	write(".skill.schema.json", schemas.Skill)
	return written, err
}
