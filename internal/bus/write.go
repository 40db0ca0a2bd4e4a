package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
)

// writePatience is how long a write waits out a reconnect or an election.
const writePatience = 30 * time.Second

// receipt is the server's answer to a write.
type receipt struct {
	seq     uint64
	counter int64
	err     error
}

func readReceipt(m *nats.Msg, err error) receipt {
	if err != nil {
		return receipt{err: err}
	}
	ack := gjson.ParseBytes(m.Data)
	if fault := ack.Get("error"); fault.Exists() {
		return receipt{err: &jetstream.APIError{
			Code:        int(fault.Get("code").Int()),
			ErrorCode:   jetstream.ErrorCode(fault.Get("err_code").Uint()),
			Description: fault.Get("description").Str,
		}}
	}
	if seq := ack.Get("seq"); seq.Exists() {
		return receipt{seq: seq.Uint(), counter: ack.Get("val").Int()}
	}
	return receipt{err: jetstream.ErrInvalidJSAck}
}

// Write is a message on its way into a stream.
type Write struct {
	stream *Stream
	msg    nats.Msg
	done   chan receipt
	// unsure is set once an attempt has gone unanswered: it may have been stored all the same.
	unsure bool
	// guess is set on a write that supposes its subject to be empty.
	guess bool
}

// Start sends a message without waiting for it to be stored.
func (s *Stream) Start(subject string, header nats.Header, data []byte) *Write {
	w := &Write{stream: s, msg: nats.Msg{Subject: subject, Header: header, Data: data}, done: make(chan receipt, 1)}
	if s.config.AllowAtomicPublish && s.bus.grouping.Load() {
		w.guess = header.Get(jetstream.ExpectedLastSubjSeqHeader) == "0"
		s.group.add(w)
	} else {
		w.send()
	}
	return w
}

func (w *Write) send() {
	w.stream.bus.requester.send(w.msg, func(m *nats.Msg, err error) { w.done <- readReceipt(m, err) })
}

// Wait returns the message's sequence once it is stored. It sends the message again while NATS
// is away, so one without a Nats-Msg-Id can be stored twice.
func (w *Write) Wait(ctx context.Context) (uint64, error) {
	r := w.wait(ctx)
	return r.seq, r.err
}

func (w *Write) wait(ctx context.Context) receipt {
	began := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		var r receipt
		select {
		case r = <-w.done:
		case <-ctx.Done():
			return receipt{err: ctx.Err()}
		}
		if r.err == nil {
			return r
		}
		if !passing(r.err) || time.Since(began) > writePatience {
			return receipt{err: w.explain(r.err)}
		}
		w.unsure = w.unsure || errors.Is(r.err, nats.ErrTimeout)
		select {
		case <-time.After(pause):
			w.send()
		case <-ctx.Done():
			return receipt{err: errors.Join(ctx.Err(), w.explain(r.err))}
		}
	}
}

// passing reports whether the same write may succeed in a moment.
func passing(err error) bool {
	switch code(err) {
	case codeWriteInFlight, codeDuplicateInFlight, codeTooManyRequests:
		return true
	}
	return errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrReconnectBufExceeded)
}

func (w *Write) explain(err error) error {
	switch code(err) {
	case jetstream.JSErrCodeStreamWrongLastSequence:
		return ErrConflict
	case codeStoreFailed, codeStorageExceeded, codeAccountResources, codeInsufficientResources:
		return fmt.Errorf("%w: %s: %w", ErrFull, w.stream.Name(), err)
	}
	return fmt.Errorf("write to %s: %w", w.stream.Name(), err)
}

// Publish stores a message at least once and returns its sequence.
func (s *Stream) Publish(ctx context.Context, subject string, header nats.Header, data []byte) (uint64, error) {
	return s.Start(subject, header, data).Wait(ctx)
}

// Swap stores data only if the subject's newest message is still at last, or with last 0 if it
// has none. Otherwise it returns [ErrConflict]. No other writer may write the same bytes: they
// are how Swap recognises a write of its own whose answer was lost.
func (s *Stream) Swap(ctx context.Context, subject string, last uint64, data []byte) (uint64, error) {
	// No Nats-Msg-Id here: a replicated stream would report a stale write as a stored duplicate.
	w := s.Start(subject, nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(last, 10)}}, data)
	seq, err := w.Wait(ctx)
	if !w.unsure || !errors.Is(err, ErrConflict) {
		return seq, err
	}
	winner, err := s.Next(ctx, subject, last)
	if err == nil && bytes.Equal(winner.Data, data) {
		return winner.Sequence, nil
	}
	if err == nil || errors.Is(err, ErrNotFound) {
		return 0, ErrConflict
	}
	return 0, err
}

// MaxBody is the most that a message's body can hold, leaving room for headers.
func (b *Bus) MaxBody() int { return int(b.Conn.MaxPayload()) - 8<<10 }
