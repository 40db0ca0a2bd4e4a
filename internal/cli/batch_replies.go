package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// replyFile holds a batch's replies, and so says what is left to do. A small file beside it holds
// the run's name, from which requests get their ids: it tells a resumed run from a new one.
type replyFile struct {
	run  string
	lock *flock.Flock
	file *os.File
	// earlier holds the status of each reply that was there at the start, by session and id.
	earlier map[[2]string]event.Status

	mu           sync.Mutex
	done, failed int
	broken       error
}

func openReplies(path, app string) (*replyFile, error) {
	f := &replyFile{lock: flock.New(path + ".lock"), earlier: map[[2]string]event.Status{}}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another `skillbus batch` is writing %s", path)
	}
	err := f.findRun(path, app)
	if err == nil {
		f.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = f.load()
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// findRun reads the run's name, or if there are no replies begins a new run.
func (f *replyFile) findRun(path, app string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		f.run = newName()
		file, err := os.OpenFile(path+".run", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(file, f.run, app)
		return errors.Join(err, file.Sync(), file.Close())
	}
	text, err := os.ReadFile(path + ".run")
	var begunAs string
	if f.run, begunAs, _ = strings.Cut(strings.TrimSpace(string(text)), " "); err != nil || begunAs == "" {
		return fmt.Errorf("%s exists, and no %[1]s.run says which batch wrote it; delete it or pick another --out", path)
	}
	if begunAs != app {
		return fmt.Errorf("%s was begun with --app %s", path, begunAs)
	}
	return nil
}

// load reads the replies so far, and drops a last line that a kill cut short.
func (f *replyFile) load() error {
	whole := int64(0)
	for n, lines := 1, bufio.NewReader(f.file); ; n++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		}
		var r placedReply
		if err == nil {
			err = wire.Unmarshal(line, &r)
		}
		if err != nil {
			return fmt.Errorf("%s:%d is no reply: %w", f.file.Name(), n, err)
		}
		f.earlier[[2]string{r.Session, r.Request}], whole = r.Status, whole+int64(len(line))
	}
	_, err := f.file.Seek(whole, io.SeekStart)
	return errors.Join(err, f.file.Truncate(whole))
}

// remaining names the jobs, counts those that have a reply, and returns the rest by session.
func (f *replyFile) remaining(jobs []*job) (queues [][]*job) {
	places := map[string]int{}
	for _, j := range jobs {
		j.name(f.run)
		if status, ok := f.earlier[[2]string{j.Session, j.ID}]; ok {
			f.count(status)
		} else if i, ok := places[j.Session]; ok {
			queues[i] = append(queues[i], j)
		} else {
			places[j.Session], queues = len(queues), append(queues, []*job{j})
		}
	}
	return queues
}

func (f *replyFile) count(status event.Status) {
	if f.done++; status != event.OK {
		f.failed++
	}
}

func (f *replyFile) add(r placedReply) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.broken == nil { // a line must not follow one that was cut short
		f.broken = printJSON(f.file, r)
	}
	if f.broken == nil {
		f.count(r.Status)
	}
	return f.broken
}

func (f *replyFile) tally() (done, failed int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.done, f.failed
}

func (f *replyFile) sync() error { return f.file.Sync() }

func (f *replyFile) close() {
	_ = f.file.Close()
	_ = f.lock.Close()
	_ = os.Remove(f.lock.Path())
}
