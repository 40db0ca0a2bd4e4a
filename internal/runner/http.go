package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/skillbus/skillbus/skill"
)

// endpoint runs a skill by calling an HTTP service.
type endpoint struct {
	stateless
	*setup
	template *requestTemplate
	client   *http.Client
}

func newEndpoint(s *setup) (Runner, error) {
	template, err := newRequestTemplate(s.manifest.Run.HTTP, s.vars)
	if err != nil {
		return nil, fmt.Errorf("run.http: %w", err)
	}
	return &endpoint{setup: s, template: template, client: s.httpClient()}, nil
}

func (e *endpoint) Run(ctx context.Context, call *skill.Call) skill.Result {
	ctx, connected := watchConnection(ctx)
	request, err := e.template.fill(ctx, call)
	if err != nil {
		return e.accept(skill.Failure(skill.InputInvalid, "%v", withoutURL(err)))
	}
	response, err := e.client.Do(request)
	if err != nil && !connected.Load() {
		return e.fail(ctx, call, skill.ServiceUnavailable, "the service cannot be reached", withoutURL(err))
	}
	if err != nil {
		return e.fail(ctx, call, skill.ExecutionFailed, "the service gave no answer", withoutURL(err))
	}
	defer response.Body.Close()

	if response.StatusCode/100 != 2 {
		return e.refusal(ctx, call, response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxResultBytes+1))
	switch {
	case response.StatusCode == http.StatusAccepted:
		return skill.Result{Status: skill.StatusPending}
	case err != nil:
		return e.fail(ctx, call, skill.ExecutionFailed, "the service's answer was cut off", err)
	case len(body) > MaxResultBytes:
		return tooLarge
	}
	return e.accept(skill.OK(asData(body)))
}

// refusal is the failure for a status outside 2xx, in the service's own words if it has any.
func (e *endpoint) refusal(ctx context.Context, call *skill.Call, response *http.Response) skill.Result {
	// The status stands even if the body is cut off or is no envelope.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	body = cleanText(body)
	var own skill.Result
	_ = json.Unmarshal(body, &own)

	code := e.codeFor(response.StatusCode, response.Header)
	message := fmt.Sprintf("the service answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch {
	case code.Fault():
		log := e.logOf(call)
		log.WarnContext(ctx, message)
		// An error page often quotes the request.
		log.DebugContext(ctx, message, "body", cut(e.vars.loggable(string(body)), maxMessageBytes))
	case code == skill.InputInvalid && json.Valid(body):
		message += ": " + string(body) // the model needs it to correct the arguments
	}
	// An error page's code is no proof that a write which broke off did nothing.
	if unsure := code == skill.Timeout || code == skill.ExecutionFailed; !e.mustNotRepeat() || !unsure {
		code = cmp.Or(own.Code, code)
	}
	return e.accept(skill.Result{Status: skill.StatusError, Code: code, Message: cmp.Or(own.Message, message), Suggestion: own.Suggestion})
}

func (s *setup) codeFor(status int, header http.Header) skill.Code {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return skill.Forbidden
	case http.StatusNotFound, http.StatusGone:
		return skill.NotFound
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return skill.Timeout
	case http.StatusTooManyRequests:
		return skill.ServiceUnavailable
	case http.StatusServiceUnavailable:
		// A proxy also answers 503 when the service behind it died halfway.
		if !s.mustNotRepeat() || header.Get("Retry-After") != "" {
			return skill.ServiceUnavailable
		}
	}
	if status/100 == 4 {
		return skill.InputInvalid
	}
	return skill.ExecutionFailed
}

// withoutURL drops the URL that net/http puts in its errors: it holds keys and users' text.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
