package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/jsonpath"
	"github.com/skillbus/skillbus/skill"
)

var (
	httpToken        = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	controlCharacter = regexp.MustCompile(`[\x00-\x1f\x7f]`)
)

// requestTemplate is a manifest's run.http with its variables filled in.
type requestTemplate struct {
	method string
	url    urlTemplate
	header http.Header
	body   json.RawMessage

	templated bool // whether a call's fields are filled in anywhere
	bodiless  bool
	form      bool
}

func newRequestTemplate(spec *skill.HTTP, vars variables) (t *requestTemplate, err error) {
	t = &requestTemplate{method: strings.ToUpper(cmp.Or(spec.Method, http.MethodPost))}
	if !httpToken.MatchString(t.method) {
		return nil, fmt.Errorf("%q is not a method", spec.Method)
	}
	if t.url, err = newURLTemplate(spec.URL, vars); err != nil {
		return nil, err
	}
	if t.header, err = vars.headers(spec.Headers); err != nil {
		return nil, err
	}
	body, err := vars.expand(string(spec.Body), inJSONString)
	if err != nil {
		return nil, err
	}
	t.body = json.RawMessage(body)
	t.templated = len(t.body) > 0 || strings.Contains(fmt.Sprint(t.url.path, t.url.query, t.header), "{")
	t.bodiless = len(t.body) == 0 && (t.method == http.MethodGet || t.method == http.MethodHead)
	t.form = strings.HasPrefix(t.header.Get("Content-Type"), "application/x-www-form-urlencoded")
	return t, nil
}

// fill makes a call's request. An error is the fault of the arguments.
func (t *requestTemplate) fill(ctx context.Context, call *skill.Call) (_ *http.Request, err error) {
	var scope json.RawMessage
	if t.templated {
		if scope, err = json.Marshal(call); err != nil {
			return nil, err
		}
	}
	var query url.Values
	body := call.Arguments
	switch {
	case t.bodiless && t.url.usesArguments:
		body = nil
	case t.bodiless:
		body, query = nil, formValues(call.Arguments)
	case len(t.body) > 0:
		if body, err = jsonpath.ExpandJSON(t.body, scope); err != nil {
			return nil, err
		}
	}
	if t.form {
		body = []byte(formValues(body).Encode())
	}
	address, err := t.url.fill(scope, query)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, t.method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return request, t.fillHeader(request, &call.Context, scope)
}

func (t *requestTemplate) fillHeader(request *http.Request, c *skill.Context, scope json.RawMessage) error {
	for _, field := range [...][2]string{
		{"Accept", "application/json, */*;q=0.5"},
		{"User-Agent", "skillbus"},
		{"Idempotency-Key", cmp.Or(c.IdempotencyKey, c.CallID)},
		{"Traceparent", c.TraceParent},
		{"Skillbus-App", c.App},
		{"Skillbus-Session", c.SessionID},
		{"Skillbus-Request", c.RequestID},
		{"Skillbus-Call", c.CallID},
	} {
		if field[1] != "" {
			request.Header[field[0]] = []string{escapeHeader(field[1])}
		}
	}
	if !t.bodiless {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.DryRun {
		request.Header.Set("Skillbus-Dry-Run", "true")
	}
	for name, templates := range t.header {
		value, err := jsonpath.Expand(templates[0], scope, escapeHeader)
		if absent(templates[0], err) {
			continue
		}
		if err != nil {
			return err
		}
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return nil
}

func escapeHeader(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	return controlCharacter.ReplaceAllStringFunc(text, url.PathEscape)
}

// absent reports whether a template is only a placeholder, and that has no value.
func absent(template string, err error) bool {
	if !errors.Is(err, jsonpath.ErrMissing) {
		return false
	}
	_, sole := jsonpath.Sole(template)
	return sole
}

// formValues flattens an object: an array repeats its name, and a nested object stays JSON.
func formValues(object json.RawMessage) url.Values {
	values := url.Values{}
	for name, field := range gjson.ParseBytes(object).ForEach {
		for _, value := range field.Array() {
			if value.Type != gjson.String {
				value.Str = value.Raw
			}
			values.Add(name.Str, value.Str)
		}
	}
	return values
}
