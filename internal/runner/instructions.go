package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/internal/yamlfile"
	"github.com/skillbus/skillbus/skill"
)

const maxListedFiles = 200

var errNotText = fmt.Errorf("is not a text file of at most %d KB", yamlfile.MaxBytes>>10)

// instructions hands the model the text of a SKILL.md folder.
type instructions struct {
	stateless
	*setup
	main string
}

func newInstructions(s *setup) (Runner, error) {
	r := &instructions{setup: s, main: path.Clean(filepath.ToSlash(s.manifest.Run.Instructions))}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	_, err = root.Stat(r.main)
	return r, err
}

func (r *instructions) Run(ctx context.Context, call *skill.Call) skill.Result {
	var arguments struct{ File string }
	if err := json.Unmarshal(call.Arguments, &arguments); err != nil {
		return skill.Failure(skill.InputInvalid, "file must be a string")
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return r.fail(ctx, call, skill.ServiceUnavailable, "the skill's folder cannot be read", err)
	}
	defer root.Close()

	if arguments.File == "" {
		text, err := r.read(root, r.main)
		if err != nil {
			return r.fail(ctx, call, skill.ServiceUnavailable, "the instructions cannot be read", err)
		}
		return skill.OK(jsonpath.Append(nil, struct {
			Instructions string   `json:"instructions"`
			Files        []string `json:"files,omitempty"`
		}{strings.TrimSpace(yamlfile.FrontMatter.ReplaceAllString(text, "")), r.list(root)}))
	}
	text, err := r.read(root, path.Clean(arguments.File))
	switch {
	case errors.Is(err, errNotText):
		return r.accept(skill.Failure(skill.InputInvalid, "%q %v", arguments.File, err))
	case err != nil:
		return r.accept(skill.Failure(skill.NotFound, "the skill has no file %q", arguments.File))
	}
	return skill.OK(jsonpath.Append(nil, text))
}

func (r *instructions) read(root *os.Root, name string) (string, error) {
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return "", err
	case r.withheld(name):
		return "", fs.ErrNotExist
	case !info.Mode().IsRegular() || info.Size() > yamlfile.MaxBytes:
		return "", errNotText
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return "", err
	}
	text, err := yamlfile.Text(name, data)
	if err != nil {
		return "", errNotText
	}
	return text, nil
}

func (r *instructions) list(root *os.Root) (files []string) {
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case len(files) == maxListedFiles:
			return fs.SkipAll
		case err != nil || name == "." || name == r.main:
		case entry.IsDir() && (r.withheld(name) || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && !r.withheld(name):
			files = append(files, name)
		}
		return nil
	})
	return files
}

// withheld reports whether a name leads, after any links, out of the skill's folder or through
// something that is hidden, such as .env, or private to the worker.
func (r *instructions) withheld(name string) bool {
	dir, dirErr := filepath.EvalSymlinks(r.Dir)
	target, targetErr := filepath.EvalSymlinks(filepath.Join(r.Dir, name))
	name, err := filepath.Rel(dir, target)
	if errors.Join(dirErr, targetErr, err) != nil {
		return true
	}
	for ; name != "."; name = filepath.Dir(name) {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || strings.HasPrefix(filepath.Base(name), ".") || r.private(info) {
			return true
		}
	}
	return false
}

func (r *instructions) private(file fs.FileInfo) bool {
	return slices.ContainsFunc(r.Private, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, file)
	})
}
