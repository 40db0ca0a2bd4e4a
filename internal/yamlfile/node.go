package yamlfile

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

type kind int

const (
	null kind = iota
	text
	boolean
	number
	list
	mapping
)

func (k kind) String() string {
	return [...]string{"empty", "text", "true or false", "a number", "a list", "a set of fields"}[k]
}

// node is a value with aliases and merges resolved.
type node struct {
	kind    kind
	text    string  // of a single value, as written
	literal string  // of a number or boolean, as JSON
	entries []entry // of a list or mapping
	size    int     // roughly, in bytes, with aliases written out
	depth   int
}

// entry is a mapping's field, or a list's element with its index as the key.
type entry struct {
	key   string
	line  int
	value *node
}

func (n *node) add(e entry) {
	n.entries = append(n.entries, e)
	n.size += len(e.key) + e.value.size + 4
	n.depth = max(n.depth, e.value.depth+1)
}

// find follows a path as far as it goes, and gives the line that it reached.
func (n *node) find(path string) (_ *node, line int, ok bool) {
	line = 1
	for path != "" {
		var next entry
		for _, e := range n.entries { // the longest match, since a key may hold dots
			if (path == e.key || strings.HasPrefix(path, e.key+".")) && len(e.key) > len(next.key) {
				next = e
			}
		}
		if next.value == nil {
			return nil, line, false
		}
		n, line, path = next.value, next.line, strings.TrimPrefix(path[len(next.key):], ".")
	}
	return n, line, true
}

// anchors holds the values that aliases may name.
type anchors map[string]*node

func (a anchors) build(source ast.Node) (*node, error) {
	switch s := source.(type) {
	case nil:
		return &node{}, nil
	case *ast.AnchorNode:
		n, err := a.build(s.Value)
		a[s.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		if n := a[s.Value.GetToken().Value]; n != nil {
			return n, nil
		}
		return nil, errorAt(s.Start, "* starts an alias that names no anchor; put quotes around text that starts with *")
	case *ast.TagNode:
		n, err := a.build(s.Value)
		if err != nil || s.Start.Value != "!!str" || n.kind >= list {
			return nil, errorAt(s.Start, "tags are not supported; put quotes around text that starts with !")
		}
		return textNode(n.text), nil
	case *ast.MappingKeyNode:
		return a.build(s.Value)
	case *ast.SequenceNode:
		return a.list(s)
	case *ast.MappingNode:
		return a.mapping(s)
	case *ast.LiteralNode:
		return textNode(s.Value.Value), nil
	}
	return scalar(source), nil
}

func textNode(s string) *node { return &node{kind: text, text: s, size: len(s)} }

var (
	jsonNumber  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^[-+]?0\d`)
)

func scalar(source ast.Node) *node {
	t := source.GetToken()
	n := textNode(t.Value)
	switch {
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType:
	case source.Type() == ast.NullType:
		n.kind = null
	case source.Type() == ast.BoolType:
		n.kind, n.literal = boolean, strings.ToLower(t.Value)
	case jsonNumber.MatchString(t.Value):
		n.kind, n.literal = number, t.Value
	case leadingZero.MatchString(t.Value): // a postcode or an id, not an octal number
	default:
		if value := token.ToNumber(t.Value); value != nil { // .5, 1_000, 0xFF
			literal, _ := json.Marshal(value.Value) // always finite
			n.kind, n.literal = number, string(literal)
		}
	}
	return n
}

func (a anchors) list(source *ast.SequenceNode) (*node, error) {
	n := &node{kind: list}
	for i, element := range source.Values {
		value, err := a.build(element)
		if err != nil {
			return nil, err
		}
		n.add(entry{strconv.Itoa(i), element.GetToken().Position.Line, value})
	}
	return bounded(n, source.Start)
}

func (a anchors) mapping(source *ast.MappingNode) (*node, error) {
	n := &node{kind: mapping}
	var merged []entry
	taken := map[string]bool{}
	for _, field := range source.Values {
		at := field.Key.GetToken()
		key, err := a.build(field.Key)
		if err != nil {
			return nil, err
		}
		value, err := a.build(field.Value)
		switch {
		case err != nil:
			return nil, err
		case key.kind >= list:
			return nil, errorAt(at, "a name must be text; put quotes around text that starts with { or [")
		case taken[key.text]:
			return nil, errorAt(at, "%q is given twice", key.text)
		case source.IsFlowStyle && len(source.Values) == 1 && value.kind == null && isPlaceholder(at):
			return textNode("{" + key.text + "}"), nil
		case field.Key.IsMergeKey():
			if merged, err = mergedFields(value, at); err != nil {
				return nil, err
			}
		default:
			n.add(entry{key.text, at.Position.Line, value})
		}
		taken[key.text] = true
	}
	for _, e := range merged {
		if !taken[e.key] {
			taken[e.key] = true
			n.add(e)
		}
	}
	return bounded(n, source.Start)
}

// isPlaceholder spots {arguments.id} written without quotes, which YAML takes for a mapping.
func isPlaceholder(key *token.Token) bool {
	closed := false
	for t := key.Next; t != nil && !closed; t = t.Next {
		if t.Type != token.MappingEndType && t.Type != token.ImplicitNullType {
			return false
		}
		closed = t.Type == token.MappingEndType
	}
	return strings.Contains(key.Value, ".")
}

func mergedFields(value *node, at *token.Token) (fields []entry, err error) {
	sources := []entry{{value: value}}
	if value.kind == list {
		sources = value.entries
	}
	for _, source := range sources {
		if source.value.kind != mapping {
			return nil, errorAt(at, "<< can merge only sets of fields")
		}
		fields = append(fields, source.value.entries...)
	}
	return fields, nil
}

func bounded(n *node, at *token.Token) (*node, error) {
	if n.size > maxExpanded || n.depth > maxDepth {
		return nil, errorAt(at, "with its aliases written out, this is over %d MB or %d levels deep", maxExpanded>>20, maxDepth)
	}
	return n, nil
}
