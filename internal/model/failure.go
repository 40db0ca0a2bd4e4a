package model

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// kind says what should happen after a failure.
type kind int

const (
	outage     kind = iota + 1 // try again until the wait is over; counts for the breaker
	fluke                      // the endpoint is up but this answer is useless: try a few more times
	tooLong                    // try again with less history
	refused                    // only another model can help
	noCredit                   // refused, unless the endpoint says that it is a throttle
	unfinished                 // the model stopped early: tell the caller
	abandoned                  // we gave up, which says nothing of the endpoint
)

// failure is why one attempt gave no answer.
type failure struct {
	kind       kind
	what       string // our words
	detail     string // the provider's or the network's
	retryAfter time.Duration
	throttle   bool
	unsent     bool // stopped by the breaker
}

func (f *failure) Error() string {
	if f.detail == "" {
		return f.what
	}
	return f.what + ": " + f.detail
}

func is(err error, k kind) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.kind == k
}

// asFailure classifies an error of the network or of go-openai.
func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &failure{kind: refused, what: fmt.Sprintf("the reply is over %d MB", maxReplyBytes>>20)}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &failure{kind: refused, what: "its certificate is not trusted", detail: err.Error()}
	}
	return &failure{kind: outage, what: "no answer", detail: err.Error()}
}

var contextTooLong = regexp.MustCompile(`(?i)context[ _-]?(length|window|size|limit)|(prompt|input|request|messages?) (is |are |was )?too (long|large)|` +
	`too many (input |prompt )?tokens|(input|prompt) (token count|tokens|length).{0,40}(exceed|longer)|maximum (prompt|input|model) length|` +
	`reduce the length|range of input length|exceeded model token limit|max_new_tokens. must be`)

// providerFailure classifies an error body of any shape. Inside a 200, pass status 0: the body's own code stands in.
func providerFailure(status int, body string) *failure {
	fault := gjson.Parse(body)
	if fault.IsArray() {
		fault = fault.Get("0")
	}
	if inner := fault.Get("error"); inner.IsObject() {
		fault = inner
	}
	f := &failure{what: "an error in the reply"}
	if text := strings.TrimSpace(body); fault.IsObject() {
		f.detail = cmp.Or(fault.Get("message").String(), fault.Get("detail").String(), fault.Get("error").Str)
	} else if !strings.HasPrefix(text, "<") { // an HTML page says no more than its status
		f.detail = cmp.Or(fault.Str, text)
	}
	code := fault.Get("code").String() + " " + fault.Get("type").String()
	for _, key := range []string{"code", "status", "status_code"} {
		if inner := int(fault.Get(key).Int()); status == 0 && inner >= 400 && inner < 600 {
			status = inner
		}
	}
	if status != 0 {
		f.what = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	}
	f.throttle = status == http.StatusTooManyRequests
	switch {
	case strings.Contains(code, "insufficient_quota"):
		f.kind = noCredit
	case strings.Contains(code, "tool_use_failed"):
		f.kind = fluke
	case f.throttle && !strings.HasPrefix(f.detail, "Request too large"): // that one exceeds a whole minute's tokens
		f.kind = outage
	case status >= 401 && status <= 404:
		f.kind = refused
	case status == http.StatusRequestEntityTooLarge || contextTooLong.MatchString(code+" "+f.detail):
		f.kind, f.what = tooLong, "the conversation is too long for the model"
	case status == 0 || status == http.StatusRequestTimeout || status >= 500:
		f.kind = outage
	default:
		f.kind = refused
	}
	return f
}

// retryAfter reads the longest pause that the headers ask for.
func retryAfter(h http.Header) time.Duration {
	pause, _ := time.ParseDuration(h.Get("Retry-After-Ms") + "ms")
	value := h.Get("Retry-After")
	if n, err := strconv.ParseFloat(value, 64); err == nil && n > 0 {
		pause = max(pause, seconds(min(n, 365*86400)))
	} else if date, err := http.ParseTime(value); err == nil {
		pause = max(pause, time.Until(date))
	}
	return max(pause, 0)
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// secretsOf hides the endpoint's credentials, which some providers quote in their errors.
func secretsOf(e Endpoint, user *url.Userinfo) *strings.Replacer {
	secrets := []string{strings.TrimSpace(e.APIKey)}
	if user != nil {
		password, _ := user.Password()
		secrets = append(secrets, user.Username(), password, basicToken(user))
	}
	for _, value := range e.Headers {
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:]) // past a scheme such as Bearer
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may start with another
	var pairs []string
	for _, secret := range secrets {
		if len(secret) > 3 { // a placeholder such as "x" would blot out ordinary words
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(fmt.Sprintf("%.400s", strings.ToValidUTF8(text, "")), func(r rune) bool { return r <= ' ' }), " ")
}
