package executor

import (
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skillbus/skillbus/internal/manifest"
	"github.com/skillbus/skillbus/internal/runner"
	"github.com/skillbus/skillbus/skill"
)

const (
	watchEvery = 200 * time.Millisecond
	// maxRestless is how many looks in a row may find files changing before they are loaded anyway.
	maxRestless = 5
	// maxWatchDepth also ends a loop of links.
	maxWatchDepth = 8
)

var unwatched = []string{"__pycache__", "node_modules", "venv"}

// stamp changes when a file is added, removed or written.
type stamp uint64

// watch signals edits under Paths. It polls, which unlike file events also works on mounted
// volumes and ConfigMaps.
func (l *library) watch(ctx context.Context, edits chan<- struct{}) {
	loaded, last, restless := l.seen, l.seen, 0
	for pause := watchEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		now := stampOf(l.Paths, l.Private)
		pause = max(watchEvery, 10*time.Since(began))
		// A file that is being written is left to settle, but not for ever.
		if now != last && restless < maxRestless {
			last, restless = now, restless+1
			continue
		}
		if now != loaded {
			select {
			case edits <- struct{}{}:
			default:
			}
		}
		loaded, last, restless = now, now, 0
	}
}

// stamp covers a skill's folder, but not what the skill itself may write there.
func (l *library) stamp(s manifest.Skill, known map[string]stamp) stamp {
	if !l.watched || s.Dir == "" {
		return 0
	}
	skip := slices.Clone(l.Private)
	for _, path := range s.Sandbox.Write {
		skip = append(skip, filepath.Join(s.Dir, path), path)
	}
	key := fmt.Sprint(s.Dir, skip) // a folder may hold thousands of skills
	if _, ok := known[key]; !ok {
		known[key] = stampOf([]string{s.Dir}, skip)
	}
	return known[key]
}

// stampOf covers these folders, and for a manifest the folder that holds it.
func stampOf(paths, skip []string) stamp {
	var skipped []os.FileInfo
	for _, path := range skip {
		if info, err := os.Stat(path); err == nil {
			skipped = append(skipped, info)
		}
	}
	sum := fnv.New64a()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			path = filepath.Dir(path)
		}
		describe(sum, path, skipped, 0)
	}
	return stamp(sum.Sum64())
}

func describe(out io.Writer, dir string, skipped []os.FileInfo, depth int) {
	entries, _ := os.ReadDir(dir) // what cannot be read counts as absent
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".log") || slices.Contains(unwatched, name) {
			continue
		}
		path := filepath.Join(dir, name)
		switch info, err := os.Stat(path); {
		case err != nil, slices.ContainsFunc(skipped, func(s os.FileInfo) bool { return os.SameFile(s, info) }):
		case !info.IsDir():
			fmt.Fprintln(out, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
		case depth < maxWatchDepth:
			describe(out, path, skipped, depth+1)
		}
	}
}

// checkSyntax keeps a Python file that does not compile from replacing the processes that run
// the old one. It asks the skill's own interpreter, whose complaint goes to the log.
func checkSyntax(ctx context.Context, m skill.Manifest, o runner.Options) error {
	file := m.Run.Python
	const compile = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"
	m.Run = skill.Run{Command: []string{"python3", "-c", compile, file}}
	loaded, err := runner.Open(ctx, m, o)
	if err != nil {
		return nil // if this matters, opening the skill itself says so
	}
	defer loaded[0].Runner.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if loaded[0].Runner.Run(ctx, &skill.Call{}).Code == skill.ExecutionFailed {
		return fmt.Errorf("%s does not compile", file)
	}
	return nil
}
