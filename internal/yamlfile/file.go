// Package yamlfile reads the YAML or JSON files that people write, with errors that name the
// file, the line and the field.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 512 << 10

// File is a parsed document.
type File struct {
	name string
	root *node
}

// Read reads a file, but no more of it than it takes to see that it is too large.
func Read(fsys fs.FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxBytes+1))
}

// Text turns a file's bytes into UTF-8 with plain line ends.
func Text(name string, data []byte) (string, error) {
	if len(data) > MaxBytes {
		return "", &Error{File: name, Problem: fmt.Sprintf("the file is over %d KB", MaxBytes>>10)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", &Error{File: name, Problem: "the file is not UTF-8 text; save it as UTF-8"}
	}
	return lineEnds.Replace(string(text)), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads one document. Errors call the file name.
func Parse(name string, data []byte) (*File, error) {
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	f := &File{name: name}
	if f.root, err = parse(text); err != nil {
		return nil, f.Locate(err)
	}
	return f, nil
}

// Decode fills what into points at, by its json tags. An unknown field is an error, and a null
// one is left as it is. A json.RawMessage keeps the order of keys and every digit of a number.
func (f *File) Decode(into any) error {
	var e encoder
	e.value(f.root, reflect.TypeOf(into), "")
	if len(e.errs) > 0 {
		return f.Locate(errors.Join(e.errs...))
	}
	return f.Locate(json.Unmarshal(e.out, into))
}

// Lookup reports whether the file has a field such as run.steps.0.id, and gives its text if it
// is a single value.
func (f *File) Lookup(field string) (text string, ok bool) {
	n, _, ok := f.root.find(field)
	if !ok || n.kind == null {
		return "", ok
	}
	return n.text, true
}

// Blank reports whether a field is written with no value.
func (f *File) Blank(field string) bool {
	n, _, ok := f.root.find(field)
	return ok && n.kind == null
}

// Locate names the file in err, and the line of each [Error] that err is or joins. A field that
// the file leaves out is placed at its parent.
func (f *File) Locate(err error) error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, f.Locate(err))
		}
		return errors.Join(errs...)
	}
	located := Error{Problem: err.Error()}
	if e, ok := errors.AsType[*Error](err); ok {
		located = *e
	}
	if located.File = f.name; located.Line == 0 && located.Field != "" {
		_, located.Line, _ = f.root.find(located.Field)
	}
	return &located
}
