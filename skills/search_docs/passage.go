package searchdocs

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/skillbus/skillbus/internal/rank"
)

const (
	maxPassageBytes = 800
	maxHeadingBytes = 200
	maxNesting      = 32
)

// passage is what is ranked and shown: a few paragraphs under one heading.
type passage struct {
	file    string
	line    int
	heading string // with those above it: "Returns > Damaged items"
	text    string
	terms   rank.Document
}

// heading is a title and the bytes of the file that spell it.
type heading struct {
	title      string
	level      int
	start, end int
}

// Markdown would take the last line of front matter for a heading.
var frontMatter = regexp.MustCompile(`\A---\n[\w-]+:(?s:.*?)\n---\n`)

var image, link = regexp.MustCompile(`!\[[^]]*]\([^)]*\)`), regexp.MustCompile(`\[([^]]*)]\([^)]*\)`)

// plain drops a title's badges and link targets, which would be repeated with every passage under it.
func plain(title string) string {
	return link.ReplaceAllString(image.ReplaceAllString(title, ""), "$1")
}

// shallow opens no block past maxNesting, since the parser's time grows with the square of the depth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if len(pc.OpenedBlocks()) > maxNesting {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

func headings(source string) []heading {
	offset := len(frontMatter.FindString(source))
	body := []byte(source[offset:])
	parsers := parser.DefaultBlockParsers()
	for i, p := range parsers {
		if p.Value != parser.NewListItemParser() { // a list must get its item
			parsers[i].Value = shallow{p.Value.(parser.BlockParser)}
		}
	}
	blocks := parser.NewParser(parser.WithBlockParsers(parsers...))
	var found []heading
	for node := blocks.Parse(text.NewReader(body)).FirstChild(); node != nil; node = node.NextSibling() {
		h, ok := node.(*ast.Heading)
		if !ok || h.Lines().Len() == 0 || len(h.Lines().Value(body)) > maxHeadingBytes {
			continue
		}
		first, last := offset+h.Lines().At(0).Start, offset+h.Lines().At(h.Lines().Len()-1).Start
		start := strings.LastIndexByte(source[:first], '\n') + 1
		_, after, _ := strings.Cut(source[last:], "\n")
		if !strings.Contains(source[start:first], "#") {
			_, after, _ = strings.Cut(after, "\n") // the row of = or - beneath
		}
		title := strings.Join(strings.Fields(plain(string(h.Lines().Value(body)))), " ")
		found = append(found, heading{title, h.Level, start, len(source) - len(after)})
	}
	return found
}

func split(source string) []passage {
	var passages []passage
	var trail []heading
	line, counted := 1, 0
	add := func(start int, text string) {
		line, counted = line+strings.Count(source[counted:start], "\n"), start
		titles := make([]string, len(trail))
		for i, h := range trail {
			titles[i] = h.title
		}
		passages = append(passages, passage{line: line, heading: strings.Join(titles, " > "), text: text})
	}

	var current heading
	for _, next := range append(headings(source), heading{start: len(source)}) {
		body := strings.TrimLeftFunc(source[current.end:next.start], unicode.IsSpace)
		if body == "" && current.level > 0 && next.level <= current.level {
			add(current.start, current.title) // no passage would carry this heading
		}
		for body != "" {
			size := passageSize(body)
			add(next.start-len(body), strings.TrimSpace(body[:size]))
			body = strings.TrimLeftFunc(body[size:], unicode.IsSpace)
		}
		for len(trail) > 0 && trail[len(trail)-1].level >= next.level {
			trail = trail[:len(trail)-1]
		}
		current, trail = next, append(trail, next)
	}
	return passages
}

// passageSize ends a passage at the most natural break that leaves it neither long nor tiny.
func passageSize(body string) int {
	if len(body) <= maxPassageBytes {
		return len(body)
	}
	for _, end := range []string{"\n\n", "\n", ". ", "。", "，", " "} {
		if i := strings.LastIndex(body[:maxPassageBytes], end); i > maxPassageBytes/4 {
			return i + len(end)
		}
	}
	size := maxPassageBytes
	for size > maxPassageBytes-utf8.UTFMax && !utf8.RuneStart(body[size]) {
		size--
	}
	return size
}
