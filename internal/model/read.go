package model

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
)

var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// read takes in a whole body. It chooses the parser by the first byte, as servers ignore `stream`
// and mislabel their replies. It calls hurry when no more than trailing matter is left to wait for.
func (r *reply) read(body io.Reader, hurry func(time.Duration)) error {
	in := readers.Get().(*bufio.Reader)
	in.Reset(body)
	defer func() {
		in.Reset(nil)
		readers.Put(in)
	}()
	for {
		first, _, err := in.ReadRune()
		if err != nil {
			return endedEarly(err)
		}
		if first <= ' ' || first == '\ufeff' {
			continue
		}
		_ = in.UnreadRune()
		if strings.ContainsRune(":deir", first) { // a comment, data, event, error, id or retry
			return r.readStream(in, hurry)
		}
		return r.readPlain(in)
	}
}

func (r *reply) readPlain(in *bufio.Reader) error {
	var body strings.Builder
	if _, err := in.WriteTo(&body); err != nil {
		return endedEarly(err)
	}
	return r.add(body.String(), false)
}

func (r *reply) readStream(in *bufio.Reader, hurry func(time.Duration)) error {
	var pending strings.Builder // an event whose data spans lines
	isError := false
	for {
		line, readErr := in.ReadString('\n')
		line = strings.TrimSpace(line)
		field, data, _ := strings.Cut(line, ":")
		data = trimStart(data)
		finished := r.finish != ""
		var err error
		switch {
		case field == "event":
			isError = data == "error"
		case field == "error" || field == "data" && isError:
			return providerFailure(0, data)
		case strings.HasPrefix(line, "{"): // an error body written into a stream that had begun
			err = r.add(line, true)
		case field != "data":
		case data == "[DONE]" && pending.Len() == 0:
			hurry(drainGrace)
			_, _ = in.Discard(maxErrorBytes)
			return nil
		case pending.Len() == 0 && !strings.HasPrefix(data, "{") && !strings.HasPrefix(data, "["): // a keep-alive
		case pending.Len() == 0 && validJSON(data):
			err = r.merge(data, true)
		default:
			pending.WriteString(data)
		}
		if line == "" && readErr == nil && pending.Len() > 0 {
			err = r.add(pending.String(), true)
			pending.Reset()
		}
		switch {
		case err != nil:
			return err
		case readErr != nil && r.finish == "":
			return endedEarly(readErr)
		case readErr != nil:
			return nil
		case !finished && r.finish != "":
			hurry(usageGrace)
		}
	}
}

func endedEarly(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &failure{kind: outage, what: "the reply ended before the answer did"}
	}
	return err
}

// add takes in a plain reply or one chunk of a stream.
func (r *reply) add(text string, chunk bool) error {
	if !validJSON(text) {
		return notJSON()
	}
	return r.merge(text, chunk)
}

func notJSON() error {
	return &failure{kind: fluke, what: "the reply is not the JSON of an OpenAI-compatible endpoint; check base_url"}
}

// checkBody fails unless text is JSON that reports no error.
func checkBody(text string) error {
	if !validJSON(text) {
		return notJSON()
	}
	if isFault(gjson.Get(text, "error")) {
		return providerFailure(0, text)
	}
	return nil
}

// isFault tells an `error` field from the null, false, "" or {} that some servers always send.
func isFault(v gjson.Result) bool { return v.Str != "" || v.IsObject() && len(v.Map()) > 0 }

// validJSON also bounds the nesting, which the parsers here and later follow by recursion.
func validJSON(text string) bool {
	few := strings.Count(text, "{")+strings.Count(text, "[") <= event.MaxDepth
	return (few || !event.TooDeep([]byte(text))) && gjson.Valid(text)
}
