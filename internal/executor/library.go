package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Sources say where skills come from, and what they are given.
type Sources struct {
	// Paths are manifests, skills' folders, or folders of them.
	Paths []string
	// Manifests are skills described in Go.
	Manifests []skill.Manifest
	// FS holds more skills. Each gives way to one of the same name in Paths or Manifests.
	FS       fs.FS
	Builtins []skill.Builtin
	// Getenv finds the variables that skills require. The default is [os.LookupEnv].
	Getenv func(string) (string, bool)
	// Private lists the worker's own files and folders, which no skill's program may read.
	Private []string
	Log     *slog.Logger
}

// Load opens the skills, for the caller to [Skill.Try] and close. Any bad one is an error.
func Load(ctx context.Context, s Sources) ([]*Skill, error) {
	s.Log = cmp.Or(s.Log, slog.Default())
	return newLibrary(s, false).loadAll(ctx)
}

// library loads skills, and on a reload opens only those that have changed.
type library struct {
	Sources
	watched bool
	// seen is the stamp of Paths from before the first load.
	seen  stamp
	books shelf
}

// shelf holds what each manifest gave, by where it came from.
type shelf map[string]*book

type book struct {
	manifest.Skill
	content string
	stamp   stamp
	// skills has one entry, or for an MCP server one for each tool.
	skills []*Skill
}

func newLibrary(s Sources, watched bool) *library {
	l := &library{Sources: s, watched: watched}
	if watched {
		l.seen = stampOf(s.Paths, s.Private)
	}
	return l
}

func (l *library) loadAll(ctx context.Context) ([]*Skill, error) {
	books, err := l.read(ctx)
	if err == nil && len(books) == 0 {
		err = errors.New("there are no skills to serve")
	}
	if err == nil {
		err = books.check(nil)
	}
	if err != nil {
		l.discard(books)
		return nil, err
	}
	l.books = books
	return books.skills(), nil
}

// reload returns the skills to serve after an edit. What is broken stays as it was.
func (l *library) reload(ctx context.Context, view *catalog.View) []*Skill {
	books, err := l.read(ctx)
	if err != nil {
		l.Log.Error("an edit is broken, so its skill stays as it was", "error", err)
	}
	if err := books.check(view); err != nil {
		l.Log.Error("the edited skills do not fit together, so all stay as they were", "error", err)
		l.discard(books)
		return l.books.skills()
	}
	for source, b := range books {
		if b != l.books[source] {
			l.Log.Info("loaded a skill", "skill", catalog.Ref(b.Name, b.Version), "file", b.File)
		}
	}
	l.books = books
	return books.skills()
}

// read returns the good skills and the errors of the bad. A bad one that was good before stays as it was.
func (l *library) read(ctx context.Context) (shelf, error) {
	books, stamps := shelf{}, map[string]stamp{}
	var errs []error
	add := func(source string, found manifest.Skill) {
		if books[source] != nil { // named by two paths
			return
		}
		b, old := &book{Skill: found, content: string(wire.JSON(found.Manifest)), stamp: l.stamp(found, stamps)}, l.books[source]
		if old != nil && old.content == b.content && old.stamp == b.stamp {
			books[source] = old
		} else if err := l.open(ctx, b, old != nil); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", found.File, err))
		} else {
			books[source] = b
		}
	}
	for _, path := range l.Paths {
		found, err := manifest.Load(path)
		errs = append(errs, err)
		for _, s := range found {
			add(filepath.Join(s.Dir, filepath.Base(s.File)), s)
		}
	}
	for source, old := range l.books {
		if books[source] == nil && old.Dir != "" && errors.Join(errs...) != nil {
			if _, err := os.Stat(source); err == nil { // broken, not deleted
				books[source] = old
			}
		}
	}
	for i, m := range l.Manifests {
		source := fmt.Sprintf("Go skill %d (%s)", i+1, m.Name)
		add(source, manifest.Skill{Manifest: m, File: source})
	}
	if l.FS != nil {
		found, err := manifest.LoadFS(l.FS)
		errs = append(errs, err)
		own := lookup(books.skills(), nil)
		for _, s := range found {
			if _, replaced := own(s.Name); !replaced {
				add("embedded "+s.File, s)
			}
		}
	}
	return books, errors.Join(errs...)
}

func (l *library) open(ctx context.Context, b *book, replacing bool) (err error) {
	m := b.Manifest
	if i := slices.IndexFunc(l.Builtins, func(f skill.Builtin) bool { return f.Name == m.Run.Builtin }); i >= 0 {
		err = manifest.Bind(&m, l.Builtins[i])
	} else {
		err = manifest.Complete(&m)
	}
	if err != nil {
		return err
	}
	options := runner.Options{Dir: b.Dir, Builtins: l.Builtins, Getenv: l.Getenv, Log: l.Log, Private: l.Private}
	if replacing && m.Run.Python != "" {
		if err := checkSyntax(ctx, m, options); err != nil {
			return err
		}
	}
	loaded, err := runner.Open(ctx, m, options)
	for _, each := range loaded {
		s, bad := newSkill(each)
		b.skills, err = append(b.skills, s), errors.Join(err, bad)
	}
	if err != nil {
		for _, each := range loaded {
			_ = each.Runner.Close() // it has run nothing
		}
	}
	return err
}

// discard closes what was opened for a shelf that is not used.
func (l *library) discard(books shelf) {
	for source, b := range books {
		if b != l.books[source] {
			for _, s := range b.skills {
				_ = s.Close() // it has run nothing
			}
		}
	}
}

func (books shelf) skills() (skills []*Skill) {
	for _, source := range slices.Sorted(maps.Keys(books)) {
		skills = append(skills, books[source].skills...)
	}
	return skills
}

func (books shelf) check(view *catalog.View) error {
	files := map[string]string{}
	for _, source := range slices.Sorted(maps.Keys(books)) {
		b := books[source]
		for _, s := range b.skills {
			if other, taken := files[s.ref]; taken {
				return fmt.Errorf("%s: %s %s is also in %s", b.File, s.Name, s.Version, other)
			}
			files[s.ref] = b.File
		}
	}
	return checkSet(books.skills(), view)
}
