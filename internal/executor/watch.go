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
)

const (
	watchEvery = 200 * time.Millisecond
	// maxWatchDepth also ends a loop of links.
	maxWatchDepth = 8
)

var unwatched = []string{"__pycache__", "node_modules", "venv"}

// stamp changes when a file is added, removed or written.
type stamp uint64

// watch signals each edit under Paths, once the files have held still for a moment. It polls,
// which unlike file events also works on mounted volumes and ConfigMaps.
func (l *library) watch(ctx context.Context, edits chan<- struct{}) {
	loaded, last := l.seen, l.seen
	for pause := watchEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		now := stampOf(l.Paths...)
		pause = max(watchEvery, 10*time.Since(began))
		if now == last && now != loaded {
			loaded = now
			select {
			case edits <- struct{}{}:
			default:
			}
		}
		last = now
	}
}

// stampOf covers these folders, and for a manifest the folder that holds it.
func stampOf(paths ...string) stamp {
	sum := fnv.New64a()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			path = filepath.Dir(path)
		}
		describe(sum, path, 0)
	}
	return stamp(sum.Sum64())
}

func describe(out io.Writer, dir string, depth int) {
	entries, _ := os.ReadDir(dir) // what cannot be read counts as absent
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || slices.Contains(unwatched, entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
		case !info.IsDir():
			fmt.Fprintln(out, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
		case depth < maxWatchDepth:
			describe(out, path, depth+1)
		}
	}
}
