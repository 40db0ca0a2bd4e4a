// Package jsonl reads JSON Lines files as people and their editors save them.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the size of the longest line.
const MaxLineBytes = 1 << 20

// Line is a line that is not blank, without the space around it.
type Line struct {
	File   string
	Number int
	Text   []byte
}

// Lines streams the lines of UTF-8 text, or of UTF-16 with a byte order mark. An error is its last value.
func Lines(file string, r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(nil, MaxLineBytes)
		line := Line{File: file, Number: 1}
		for ; scanner.Scan(); line.Number++ {
			// Joining files leaves their byte order marks at the start of lines.
			line.Text = bytes.Clone(bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))))
			if !utf8.Valid(line.Text) || bytes.IndexByte(line.Text, 0) >= 0 {
				yield(line, line.Errorf("the file is not UTF-8 text; save it as UTF-8"))
				return
			}
			if len(line.Text) > 0 && !yield(line, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line, line.Errorf("the line is over %d KB", MaxLineBytes>>10))
		} else if err != nil {
			yield(line, line.Errorf("%w", err))
		}
	}
}

// Decode fills what into points at from the line's object.
func (l Line) Decode(into any) error {
	const form = "each line must be one whole JSON object"
	if l.Text[0] != '{' {
		return l.Errorf(form)
	}
	err := json.Unmarshal(l.Text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return l.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if _, broken := errors.AsType[*json.SyntaxError](err); broken {
		return l.Errorf("%s: %w", form, err)
	}
	if err != nil {
		return l.Errorf("%w", err)
	}
	return nil
}

// Errorf makes an error that starts with the file and the line's number.
func (l Line) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", l.File, l.Number, fmt.Errorf(format, args...))
}
