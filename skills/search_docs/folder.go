package searchdocs

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skillbus/skillbus/internal/rank"
	"github.com/skillbus/skillbus/skill"
)

const (
	maxFileBytes = 8 << 20
	// A folder of up to smallFolder files is checked for edits on every search, a larger one once per recheck.
	smallFolder = 200
	recheck     = time.Second
)

//go:embed handbook
var handbook embed.FS

var fields = []rank.Field{{Name: "text", Weight: 1}, {Name: "heading", Weight: 2}, {Name: "file", Weight: 1}}

// folder keeps an index in step with the files.
type folder struct {
	dir string

	mu      sync.Mutex
	files   map[string]*file
	corpus  *corpus // nil when files has changed
	checked time.Time
}

type file struct {
	size     int64
	modified time.Time
	passages []passage
	err      error
}

// corpus is the folder at one moment. It is immutable.
type corpus struct {
	index    *rank.Index
	passages []*passage
	skipped  []string
}

func (f *folder) current(ctx context.Context) (*corpus, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.corpus != nil && len(f.files) > smallFolder && time.Since(f.checked) < recheck {
		return f.corpus, nil
	}
	fsys, _ := fs.Sub(handbook, "handbook") // the name is valid
	if f.dir != "" {
		root, err := os.OpenRoot(f.dir) // a Root follows no link out of the folder
		if err != nil {
			return nil, skill.Errorf(skill.ServiceUnavailable, "DOCS_DIR cannot be opened: %v", cause(err))
		}
		defer root.Close()
		fsys = root.FS()
	}
	if err := f.scan(ctx, fsys); err != nil {
		return nil, err
	}
	if f.corpus == nil {
		f.corpus = index(f.files)
	}
	f.checked = time.Now()
	return f.corpus, nil
}

// scan reads the files that have changed. If ctx ends, the next scan keeps what this one has read.
func (f *folder) scan(ctx context.Context, fsys fs.FS) error {
	if f.files == nil {
		f.files = map[string]*file{}
	}
	var analyzer rank.Analyzer
	present := make(map[string]bool, len(f.files))
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		switch {
		case err != nil:
		case name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case entry.IsDir() || !isMarkdown(name):
			return nil
		default:
			info, err = fs.Stat(fsys, name)
		}
		present[name] = true
		old := f.files[name]
		next := &file{err: err}
		if err == nil {
			if old != nil && old.size == info.Size() && old.modified.Equal(info.ModTime()) && !errors.Is(old.err, fs.ErrPermission) {
				return nil
			}
			next = read(fsys, name, info, &analyzer)
		}
		if f.files[name] = next; old == nil || old.err == nil || next.err == nil {
			f.corpus = nil
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for name := range f.files {
		if !present[name] {
			delete(f.files, name)
			f.corpus = nil
		}
	}
	return nil
}

func isMarkdown(name string) bool {
	return slices.Contains([]string{".md", ".markdown", ".mdx"}, strings.ToLower(path.Ext(name)))
}

func read(fsys fs.FS, name string, info fs.FileInfo, analyzer *rank.Analyzer) *file {
	text, err := readText(fsys, name, info)
	f := &file{size: info.Size(), modified: info.ModTime(), passages: split(text), err: err}
	for i := range f.passages {
		p := &f.passages[i]
		p.file, p.terms = name, analyzer.Document(p.text, p.heading, strings.TrimSuffix(name, path.Ext(name)))
	}
	return f
}

// A no-break space, as pasted from a web page, would stop "# Title" being a heading.
var plainBlanks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")

func readText(fsys fs.FS, name string, info fs.FileInfo) (string, error) {
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", fmt.Errorf("not a plain file of at most %d MB", maxFileBytes>>20)
	}
	data, err := fs.ReadFile(fsys, name)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || slices.Contains(data, 0) {
		return "", errors.New("not UTF-8 text; save it as UTF-8")
	}
	return plainBlanks.Replace(string(data)), nil
}

func index(files map[string]*file) *corpus {
	c := &corpus{}
	var docs []rank.Document
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f := files[name]
		if f.err != nil {
			c.skipped = append(c.skipped, fmt.Sprintf("%s: %v", name, cause(f.err)))
		}
		for i := range f.passages {
			c.passages, docs = append(c.passages, &f.passages[i]), append(docs, f.passages[i].terms)
		}
	}
	c.index = rank.New(fields, docs)
	return c
}

// cause leaves out the worker's paths, which are not for the model.
func cause(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	return err
}
