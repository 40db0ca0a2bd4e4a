package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on a document. The parser's work grows with the square of each.
const (
	maxDepth    = 64
	maxEntries  = 10_000 // counted by their : - and , marks
	maxTabs     = 1000   // besides indentation
	maxKeyBytes = 256
	maxExpanded = 4 * MaxBytes // with aliases written out
)

const secondDocument = "a second document starts here; give each a file of its own"

func errorAt(t *token.Token, format string, args ...any) error {
	e := &Error{Problem: fmt.Sprintf(format, args...)}
	if t != nil {
		e.Line = t.Position.Line
	}
	return e
}

func parse(source string) (*node, error) {
	tabs := 0
	for line := range strings.Lines(source) {
		if tabs += strings.Count(strings.TrimLeft(line, " \t"), "\t"); tabs > maxTabs {
			return nil, fmt.Errorf("the file has over %d tabs within its lines", maxTabs)
		}
	}
	tokens := lexer.Tokenize(source)
	if err := cmp.Or(checkLimits(tokens), checkPasted(tokens), checkMisread(tokens)); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		// The library's own text quotes the lines around the fault, which may hold a secret.
		return nil, errorAt(syntax.GetToken(), "broken YAML: %s; check the indentation, and put quotes around text that holds \": \", { or [", syntax.GetMessage())
	}
	if err != nil {
		return nil, err
	}
	var bodies []ast.Node
	for _, doc := range file.Docs {
		if doc.Body != nil && doc.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, doc.Body)
		}
	}
	switch len(bodies) {
	case 0:
		return &node{}, nil
	case 1:
		return anchors{}.build(bodies[0])
	}
	return nil, errorAt(bodies[1].GetToken(), secondDocument)
}

func checkLimits(tokens token.Tokens) error {
	var columns []int // where the open block lists and mappings start
	flow, entries := 0, 0
	for _, t := range tokens {
		start := t
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(flow-1, 0)
		case token.CollectEntryType:
			entries++
		case token.MappingValueType:
			if t.Prev != nil {
				start = t.Prev
			}
			if len(start.Value) > maxKeyBytes {
				return errorAt(t, "a name is over %d bytes long; put quotes around text that holds \": \"", maxKeyBytes)
			}
			fallthrough
		case token.SequenceEntryType, token.MappingKeyType:
			if entries++; flow == 0 {
				open, _ := slices.BinarySearch(columns, start.Position.Column)
				columns = append(columns[:open], start.Position.Column)
			}
		}
		if flow+len(columns) > maxDepth {
			return errorAt(t, "nested over %d levels deep", maxDepth)
		}
		if entries > maxEntries {
			return errorAt(t, "the file has over %d fields and list entries", maxEntries)
		}
	}
	return nil
}

// wideSpace matches a no-break or other wide space where YAML needs a plain one: before a value, or after : or -.
var wideSpace = regexp.MustCompile(`^(-|[\w.-]+:)?[\x{a0}\x{2000}-\x{200a}\x{202f}\x{3000}]`)

// checkPasted names what comes along from a web page or a chat, and is hard to see.
func checkPasted(tokens token.Tokens) error {
	for _, t := range tokens {
		inBlock := t.Prev != nil && (t.Prev.Type == token.LiteralType || t.Prev.Type == token.FoldedType)
		switch {
		case inBlock:
		case t.Type == token.StringType && wideSpace.MatchString(t.Value):
			return errorAt(t, "this line has a no-break or wide space where YAML needs a plain one")
		case t.Type == token.InvalidType && strings.HasPrefix(t.Value, "`"):
			return errorAt(t, "YAML cannot start with `; remove a Markdown fence, or put quotes around the text")
		case t.Type == token.InvalidType && strings.Contains(t.Error, "'\t'"):
			return errorAt(t, "this line is indented with a tab; YAML needs spaces")
		}
	}
	return nil
}

// checkMisread refuses what the library would read wrongly without a word: it drops a tab within
// plain or double-quoted text, and everything after an empty document.
func checkMisread(tokens token.Tokens) error {
	var before token.Type
	for _, t := range tokens {
		inBlock := before == token.LiteralType || before == token.FoldedType
		switch {
		case t.Type == token.CommentType:
			continue
		case t.Type == token.DocumentHeaderType && before == t.Type:
			return errorAt(t, secondDocument)
		case t.Type == token.DoubleQuoteType || t.Type == token.StringType && !inBlock:
			for line := range strings.Lines(t.Origin) {
				if strings.Contains(strings.TrimSpace(line), "\t") {
					return errorAt(t, `this text holds a tab; use a space, single quotes, or \t in double quotes`)
				}
			}
		}
		before = t.Type
	}
	return nil
}
