package executor

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/redact"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	progressEvery      = 250 * time.Millisecond
	maxCheckpointBytes = 256 << 10
)

// reporter stores a job's progress and checkpoints.
type reporter struct {
	job *job

	mu sync.Mutex
	// latest holds the newest progress that is not stored yet. It is made, with the goroutine that
	// empties it, at the first progress.
	latest        chan string
	hurry, stored chan struct{}
	flushed       bool

	saving     sync.Mutex
	checkpoint json.RawMessage
	sequence   uint64 // of the stored checkpoint
}

// storedCheckpoint wraps the state, so that the blank claim left by an erase reads as none.
type storedCheckpoint struct {
	State json.RawMessage `json:"checkpoint"`
}

// Progress does not block. Text that a newer one overtakes before it is stored is dropped.
func (r *reporter) Progress(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.flushed || text == "" {
		return
	}
	if r.latest == nil {
		r.latest, r.hurry, r.stored = make(chan string, 1), make(chan struct{}), make(chan struct{})
		go r.storeProgress()
	}
	select {
	case <-r.latest:
	default:
	}
	r.latest <- text
}

func (r *reporter) storeProgress() {
	defer close(r.stored)
	j := r.job
	for text := range r.latest {
		if errors.Is(j.claim.confirm(), bus.ErrConflict) {
			return
		}
		text = wire.Prefix(redact.Text(text, j.call.Arguments, j.skill.Sensitive), maxMessageBytes)
		report := wire.Report{Call: j.ID, Dispatch: j.Dispatch, Progress: text, ProgressAt: wire.Now()}
		if err := j.w.bus.StoreReport(j.w.life, j.Session, report); err != nil {
			j.warn("cannot store progress", err)
		}
		select {
		case <-time.After(progressEvery):
		case <-r.hurry:
		}
	}
}

// flush returns once the last progress is stored, and drops any that comes later.
func (r *reporter) flush() {
	r.mu.Lock()
	pending := r.latest != nil && !r.flushed
	r.flushed = true
	r.mu.Unlock()
	if pending {
		close(r.latest)
		close(r.hurry)
		<-r.stored
	}
}

// Checkpoint returns once the state is durable.
func (r *reporter) Checkpoint(state json.RawMessage) error {
	j := r.job
	if limit := min(maxCheckpointBytes, j.w.bus.MaxBody()-envelopeBytes); len(state) > limit {
		return fmt.Errorf("the checkpoint is %d bytes; the limit is %d", len(state), limit)
	}
	data, err := wire.Marshal(storedCheckpoint{state})
	if err != nil {
		return fmt.Errorf("the checkpoint is not JSON: %w", err)
	}
	if err := j.claim.confirm(); err != nil {
		return fmt.Errorf("this worker no longer holds the call: %w", err)
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	sequence, err := j.w.bus.Claims.Publish(j.ctx, r.subject(), nil, data)
	if err == nil {
		r.checkpoint, r.sequence = append(json.RawMessage(nil), state...), sequence
	}
	return err
}

// saved returns the newest checkpoint, or nil.
func (r *reporter) saved() json.RawMessage {
	r.saving.Lock()
	defer r.saving.Unlock()
	return r.checkpoint
}

// restore reads the checkpoint of an earlier delivery. No attempt may be running.
func (r *reporter) restore() error {
	m, err := r.job.w.bus.Claims.Last(r.job.w.life, r.subject())
	if errors.Is(err, bus.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	var stored storedCheckpoint
	err = wire.Unmarshal(m.Data, &stored)
	r.checkpoint, r.sequence = stored.State, m.Sequence
	return err
}

// discard removes the checkpoint of a call that has ended.
func (r *reporter) discard() {
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.job.repeated {
		_ = r.restore() // an earlier delivery may have left one
	}
	if r.sequence != 0 {
		_ = r.job.w.bus.Claims.Delete(r.job.w.life, r.subject(), r.sequence) // failing that, it expires
	}
}

func (r *reporter) subject() string { return bus.ClaimSubject(r.job.Session, r.job.ID+".checkpoint") }
