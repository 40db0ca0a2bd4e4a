package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/wire"
)

// job is one line of a batch file.
type job struct {
	event.Request
	Session string `json:"session,omitempty"`

	line int
	// key stands for the line wherever it moves in the file: its id, or else its content.
	key string
}

// name gives the job the session and id that its line leaves open. A run always gives the same.
func (j *job) name(run string) {
	sum := sha256.Sum256([]byte(run + j.key))
	name := hex.EncodeToString(sum[:12])
	j.ID, j.Session = cmp.Or(j.ID, name), cmp.Or(j.Session, "batch-"+name)
}

const (
	maxBadLines = 20
	// maxLine leaves room for the id that a line is given.
	maxLine = event.MaxBytes - 64
)

// readJobs returns the file's requests, or an error that names its bad lines.
func readJobs(path string) (jobs []*job, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var bad []string
	lines, n := bufio.NewScanner(decoded(file)), 0
	lines.Buffer(nil, maxLine)
	seen := map[string][]int{}
	for len(bad) < maxBadLines && lines.Scan() {
		n++
		text := bytes.TrimSpace(lines.Bytes())
		if len(text) == 0 {
			continue
		}
		j, err := parseJob(text)
		if err == nil && j.ID != "" && len(seen[j.key]) > 0 {
			err = fmt.Errorf("line %d has the same id and session", seen[j.key][0])
		}
		if err != nil {
			if lines.Err() != nil { // the line was cut short
				n--
				break
			}
			bad = append(bad, fmt.Sprintf("%s:%d: %s", path, n, brief(err.Error(), 200)))
			continue
		}
		seen[j.key] = append(seen[j.key], n)
		j.line, j.key = n, fmt.Sprint(j.key, len(seen[j.key])) // equal lines each run
		jobs = append(jobs, j)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		bad = append(bad, fmt.Sprintf("%s:%d: the line is over the limit of %d KB", path, n+1, event.MaxBytes>>10))
	case errors.Is(err, encoding.ErrInvalidUTF8):
		bad = append(bad, fmt.Sprintf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, n+1))
	case err != nil:
		return nil, err
	case len(bad) == maxBadLines:
		bad = append(bad, "The rest was not checked.")
	case len(bad) == 0 && len(jobs) == 0:
		return nil, fmt.Errorf("%s holds no request", path)
	}
	if len(bad) > 0 {
		return nil, errors.New("nothing was sent, as the file has bad lines:\n" + strings.Join(bad, "\n"))
	}
	return jobs, nil
}

func parseJob(text []byte) (*job, error) {
	if text[0] != '{' {
		return nil, errors.New(`want one JSON object a line, such as {"message": "Hello"}`)
	}
	_, unusable := event.ParseRequest(text)
	j, strict := &job{}, json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(j); err != nil {
		if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
			return nil, fmt.Errorf("unknown field %s; data of your own goes in metadata", field)
		}
		return nil, cmp.Or(unusable, errors.New("session must be a string"))
	}
	if j.Session != "" {
		unusable = cmp.Or(unusable, event.CheckName("session", j.Session))
	}
	identity := j
	if j.ID != "" {
		identity = &job{Request: event.Request{ID: j.ID}, Session: j.Session}
	}
	sum := sha256.Sum256(wire.JSON(identity))
	j.key = string(sum[:])
	return j, unusable
}
