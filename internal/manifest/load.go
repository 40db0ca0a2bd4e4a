package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

// maxFolderDepth is how far below the given folder skills are looked for.
const maxFolderDepth = 3

var skippedFolders = []string{"node_modules", "__pycache__", "venv", "vendor", "testdata"}

// Skill is a manifest and where it was found.
type Skill struct {
	skill.Manifest
	// Dir is the absolute path of the folder in which its programs start; "" if it is not on disk.
	Dir  string
	File string
}

// Load reads a manifest file, one skill's folder, or a folder of them. It returns the good skills
// and the joined errors of the bad. Finding none is an error.
func Load(name string) ([]Skill, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, fmt.Errorf("read skills: %w", err)
	}
	dir := name
	if !info.IsDir() {
		dir = filepath.Dir(name)
	}
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("read skills: %w", err)
	}
	l := loader{fsys: os.DirFS(abs), shown: dir, abs: abs}
	if info.IsDir() {
		l.folder(".", 0)
	} else {
		l.file(filepath.Base(name), true)
	}
	return l.result()
}

// LoadFS is [Load] for the root of a file system, such as an embedded one.
func LoadFS(fsys fs.FS) ([]Skill, error) {
	l := loader{fsys: fsys, shown: "."}
	l.folder(".", 0)
	return l.result()
}

type loader struct {
	fsys fs.FS
	// shown is the root as the user wrote it, and abs its place on disk.
	shown, abs string
	skills     []Skill
	errs       []error
}

func (l *loader) result() ([]Skill, error) {
	if len(l.skills) == 0 && len(l.errs) == 0 {
		return nil, fmt.Errorf("no skill in %s: a skill is a folder with skill.yaml or SKILL.md, or NAME.yaml beside NAME.py", l.shown)
	}
	return l.skills, errors.Join(l.errs...)
}

func (l *loader) folder(dir string, depth int) {
	entries, err := fs.ReadDir(l.fsys, dir)
	if err != nil {
		l.errs = append(l.errs, fmt.Errorf("read skills in %s: %w", l.shown, err))
	}
	var manifests, instructions, others, folders []string
	for _, entry := range entries {
		name, lower := path.Join(dir, entry.Name()), strings.ToLower(entry.Name())
		info, err := fs.Stat(l.fsys, name) // follows a link, as in a mounted ConfigMap
		switch {
		case lower == "skill.yaml" || lower == "skill.yml":
			manifests = append(manifests, name)
		case lower == "skill.md":
			instructions = append(instructions, name)
		case err != nil || lower[0] == '.' || slices.Contains(skippedFolders, lower):
		case info.IsDir():
			folders = append(folders, name)
		case info.Mode().IsRegular() && (path.Ext(lower) == ".yaml" || path.Ext(lower) == ".yml"):
			others = append(others, name)
		}
	}
	if len(manifests) == 0 {
		manifests = instructions
	}
	for _, name := range manifests {
		l.file(name, true)
	}
	// What else lies in a skill's own folder is its data, unless it comes with a Python file.
	for _, name := range others {
		if len(manifests) == 0 || l.python(name, "") != "" {
			l.file(name, false)
		}
	}
	if len(manifests) == 0 && depth < maxFolderDepth {
		for _, name := range folders {
			l.folder(name, depth+1)
		}
	}
}

// file loads one manifest. Unless it is surely one, other kinds of YAML are passed over.
func (l *loader) file(name string, surely bool) {
	s := Skill{File: filepath.Join(l.shown, name)}
	if l.abs != "" {
		s.Dir = filepath.Join(l.abs, path.Dir(name))
	}
	data, err := yamlfile.Read(l.fsys.Open, name)
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", s.File, err)
	case strings.EqualFold(path.Ext(name), ".md"):
		s.Manifest, err = parseInstructions(s.File, data)
	case !surely && !looksLikeManifest(data):
		return
	default:
		s.Manifest, err = l.parse(name, s.File, data)
	}
	for _, other := range l.skills {
		if err == nil && other.Name == s.Name && other.Version == s.Version {
			err = fmt.Errorf("%s: %s %s is also in %s", s.File, s.Name, s.Version, other.File)
		}
	}
	if err != nil {
		l.errs = append(l.errs, err)
		return
	}
	l.skills = append(l.skills, s)
}

var (
	manifestField = regexp.MustCompile(`(?im)^(run|description|input_schema|side_effects) *:|"(input_schema|side_effects|run)" *:`)
	foreignField  = regexp.MustCompile(`(?m)^(apiVersion|openapi|services|jobs|runs|agents|models|linters):`)
)

// looksLikeManifest goes by the text, so that a manifest with broken YAML is reported and not skipped.
func looksLikeManifest(data []byte) bool {
	text, err := yamlfile.Text("", data)
	if err != nil {
		text = string(data)
	}
	return manifestField.MatchString(text) && !foreignField.MatchString(text)
}

func (l *loader) parse(name, shown string, data []byte) (skill.Manifest, error) {
	f, err := yamlfile.Parse(shown, data)
	if err != nil {
		return skill.Manifest{}, err
	}
	return decode(f, func(m *skill.Manifest) error {
		if kinds(m.Run) == 0 {
			m.Run.Python = l.python(name, m.Name)
		}
		return errors.Join(l.exists(name, "run.python", m.Run.Python), l.exists(name, "run.instructions", m.Run.Instructions))
	})
}

// python finds the file beside a manifest that is named after it, or else after its skill.
func (l *loader) python(manifest, skillName string) string {
	entries, _ := fs.ReadDir(l.fsys, path.Dir(manifest)) // then there is none
	for _, stem := range []string{strings.TrimSuffix(path.Base(manifest), path.Ext(manifest)), skillName} {
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), stem+".py") {
				return entry.Name()
			}
		}
	}
	return ""
}

func (l *loader) exists(manifest, field, file string) error {
	if !filepath.IsLocal(file) { // absent, or somewhere that fsys may not reach
		return nil
	}
	if _, err := fs.Stat(l.fsys, path.Join(path.Dir(manifest), filepath.ToSlash(file))); err != nil {
		return &yamlfile.Error{Field: field, Problem: fmt.Sprintf("there is no file %s in the skill's folder", file)}
	}
	return nil
}
