package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

var (
	originPattern = regexp.MustCompile(`(?i)^https?://[^/?]*`)
	baseVariable  = regexp.MustCompile(`^\$\{\w+\}/`)
)

// urlTemplate is a URL in pieces, since each piece escapes in its own way.
type urlTemplate struct {
	origin        string
	path          []string // segments
	query         []string // name=value
	usesArguments bool
}

func newURLTemplate(template string, vars variables) (t urlTemplate, err error) {
	address, err := expandURL(template, vars)
	if err != nil {
		return t, err
	}
	t.origin = originPattern.FindString(address)
	t.usesArguments = len(jsonpath.Placeholders(address, "arguments")) > 0
	path, query, _ := strings.Cut(address[len(t.origin):], "?")
	t.path = strings.Split(path, "/")
	t.query = strings.FieldsFunc(query, func(r rune) bool { return r == '&' })
	return t, nil
}

// expandURL fills in a URL's variables and checks it. Its errors quote only the template.
func expandURL(template string, vars variables) (string, error) {
	address, query, hasQuery := strings.Cut(template, "?")
	base := baseVariable.FindString(address)
	rest, restErr := vars.expand(address[len(base):], strings.TrimSpace)
	base, baseErr := vars.expand(base, func(value string) string { return strings.TrimRight(value, "/ \r\n") })
	query, queryErr := vars.expand(query, url.QueryEscape)
	if err := errors.Join(baseErr, restErr, queryErr); err != nil {
		return "", err
	}
	if address = base + rest; hasQuery {
		address += "?" + query
	}
	address, _, _ = strings.Cut(address, "#")
	origin := originPattern.FindString(address)
	if strings.Contains(origin, "{") {
		return "", fmt.Errorf("the url %q has a placeholder in its host", template)
	}
	if u, err := url.Parse(address); err != nil || origin == "" || u.Host == "" {
		return "", fmt.Errorf("the url %q does not give a valid http:// or https:// address", template)
	}
	return address, nil
}

// fill makes a call's URL, and adds those of extra whose names the template does not set.
func (t urlTemplate) fill(scope json.RawMessage, extra url.Values) (string, error) {
	path := make([]string, len(t.path))
	for i, template := range t.path {
		segment, err := jsonpath.Expand(template, scope, url.PathEscape)
		if err != nil {
			return "", err
		}
		if segment != template && leavesItsPlace(segment) {
			return "", fmt.Errorf(`%s must not be empty, "." or ".."`, template)
		}
		path[i] = segment
	}
	var query []string
	for _, template := range t.query {
		name, value, _ := strings.Cut(template, "=")
		if name, err := url.QueryUnescape(name); err == nil {
			extra.Del(name)
		}
		pair, err := jsonpath.Expand(template, scope, url.QueryEscape)
		if absent(value, err) {
			continue
		}
		if err != nil {
			return "", err
		}
		query = append(query, strings.ReplaceAll(pair, " ", "+")) // the manifest's own spaces
	}
	if len(extra) > 0 {
		query = append(query, extra.Encode())
	}
	address := t.origin + strings.Join(path, "/")
	if len(query) > 0 {
		address += "?" + strings.Join(query, "&")
	}
	return address, nil
}

// dotSegment also looks between escaped slashes, which some servers decode before they route.
var dotSegment = regexp.MustCompile(`(^|%2F|%5C)\.\.?($|%2F|%5C|%3B)`)

// leavesItsPlace reports whether a segment would address the folder above it, or the whole collection.
func leavesItsPlace(segment string) bool { return segment == "" || dotSegment.MatchString(segment) }
