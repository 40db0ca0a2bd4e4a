package cli

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/jsonl"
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
	// idRoom is what the id that a line is given adds to it.
	idRoom = 64
)

// readJobs returns the file's requests, or an error that names its bad lines.
func readJobs(path string) (jobs []*job, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var bad []error
	seen := map[string][]int{}
	for line, err := range jsonl.Lines(path, file) {
		if err != nil {
			bad = append(bad, err)
			break
		}
		j, err := parseJob(line.Text)
		if err == nil && j.ID != "" && len(seen[j.key]) > 0 {
			err = fmt.Errorf("line %d has the same id and session", seen[j.key][0])
		}
		if err == nil {
			seen[j.key] = append(seen[j.key], line.Number)
			j.line, j.key = line.Number, fmt.Sprint(j.key, len(seen[j.key])) // equal lines each run
			jobs = append(jobs, j)
		} else if bad = append(bad, line.Errorf("%s", brief(err.Error(), 200))); len(bad) == maxBadLines {
			bad = append(bad, errors.New("the rest was not checked"))
			break
		}
	}
	if len(bad) > 0 {
		return nil, fmt.Errorf("nothing was sent, as the file has bad lines:\n%w", errors.Join(bad...))
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s holds no request", path)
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
	if len(wire.JSON(j.Request)) > event.MaxBytes-idRoom {
		return nil, fmt.Errorf("the request is over the limit of %d KB", event.MaxBytes>>10)
	}
	sum := sha256.Sum256(wire.JSON(identity))
	j.key = string(sum[:])
	return j, unusable
}
