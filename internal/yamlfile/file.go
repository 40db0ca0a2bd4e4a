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
	"regexp"
	"slices"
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
func Read[F fs.File](open func(string) (F, error), name string) ([]byte, error) {
	f, err := open(name)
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
	if err := e.Err(); err != nil {
		return f.Locate(err)
	}
	return f.Locate(json.Unmarshal(e.out, into))
}

// Lookup returns a single value as it is written, by a path such as run.steps.0.id; "" if there is none.
func (f *File) Lookup(field string) string {
	if n, _, ok := f.root.find(field); ok && n.kind != null {
		return n.text
	}
	return ""
}

// Line returns the line of a field, or of its nearest parent, and whether the field has a value.
func (f *File) Line(field string) (line int, written bool) {
	n, line, ok := f.root.find(field)
	return line, ok && n.kind != null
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

// Drop removes top-level fields that are another program's to read.
func (f *File) Drop(fields ...string) {
	f.root.entries = slices.DeleteFunc(f.root.entries, func(e entry) bool { return slices.Contains(fields, e.key) })
}

// Variable matches ${NAME} and captures the name.
var Variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// ExpandEnv fills in each ${NAME} in the values under a top-level field. An unset one is an error.
func (f *File) ExpandEnv(field string, getenv func(string) string) error {
	var faults Faults
	var expand func(n *node, path string) *node
	expand = func(n *node, path string) *node {
		filled := *n // an alias elsewhere may share n
		filled.text = Variable.ReplaceAllStringFunc(n.text, func(reference string) string {
			name := reference[2 : len(reference)-1]
			value := getenv(name)
			faults.Want(value != "", path, "the environment variable %s is not set", name)
			return value
		})
		filled.entries = slices.Clone(n.entries)
		for i, e := range filled.entries {
			filled.entries[i].value = expand(e.value, path+"."+e.key)
		}
		return &filled
	}
	for i, e := range f.root.entries {
		if e.key == field {
			f.root.entries[i].value = expand(e.value, field)
		}
	}
	return f.Locate(faults.Err())
}
