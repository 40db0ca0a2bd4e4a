package model

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The values of Endpoint.ToolCalls.
const (
	NativeCalls = "native"
	PromptCalls = "prompt" // tools are described in the prompt, and calls read from the answer
)

// Endpoint is one entry of `models:` in skillbus.yaml. Settings left at zero are not sent.
type Endpoint struct {
	Name              string `json:"-"`
	BaseURL           string `json:"base_url"`
	Model             string `json:"model"`
	APIKey            string `json:"api_key,omitempty"`
	RequestsPerMinute int    `json:"requests_per_minute,omitempty"`

	Temperature         *float64 `json:"temperature,omitempty"`
	TopP                *float64 `json:"top_p,omitempty"`
	MaxTokens           int      `json:"max_tokens,omitempty"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string   `json:"reasoning_effort,omitempty"`
	// ToolCalls is NativeCalls (the default) or PromptCalls.
	ToolCalls string `json:"tool_calls,omitempty"`
	// ExtraBody is added to every chat request. A nil value removes a field.
	ExtraBody map[string]any    `json:"extra_body,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Azure     *Azure            `json:"azure,omitempty"`

	// TimeoutSeconds bounds one attempt; 300 by default.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	// IdleTimeoutSeconds bounds a stream's silence; 120 by default, as a local model reads a long prompt slowly.
	IdleTimeoutSeconds float64 `json:"idle_timeout_seconds,omitempty"`
	// RetryInsufficientQuota is for providers that use that code for a throttle that clears by itself.
	RetryInsufficientQuota bool `json:"retry_insufficient_quota,omitempty"`
}

// Azure selects Azure OpenAI's deployment URLs and its api-key header.
type Azure struct {
	APIVersion string `json:"api_version"`
	Deployment string `json:"deployment,omitempty"` // the model's name by default
}

const maxTimeoutSeconds = 86400

var headerName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// Check reports the first unusable setting by its key. It never quotes a value that may be secret.
func (e Endpoint) Check() error {
	if err := checkBaseURL(e.BaseURL); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(e.Model) == "":
		return errors.New("model is required")
	case strings.ContainsFunc(e.APIKey, unicode.IsControl):
		return errors.New("api_key holds a line break or another control character")
	case e.RequestsPerMinute < 0:
		return errors.New("requests_per_minute cannot be negative")
	case e.Temperature != nil && !within(*e.Temperature, 2):
		return errors.New("temperature must be from 0 to 2")
	case e.TopP != nil && !within(*e.TopP, 1):
		return errors.New("top_p must be from 0 to 1")
	case e.MaxTokens < 0:
		return errors.New("max_tokens cannot be negative")
	case e.MaxCompletionTokens < 0:
		return errors.New("max_completion_tokens cannot be negative")
	case e.MaxTokens > 0 && e.MaxCompletionTokens > 0:
		return errors.New("max_tokens and max_completion_tokens are both set; keep the one that this endpoint takes")
	case e.ToolCalls != "" && e.ToolCalls != NativeCalls && e.ToolCalls != PromptCalls:
		return fmt.Errorf("tool_calls is %q; it must be native or prompt", e.ToolCalls)
	case e.Azure != nil && e.Azure.APIVersion == "":
		return errors.New("azure.api_version is required, such as 2024-10-21")
	case !within(e.TimeoutSeconds, maxTimeoutSeconds):
		return fmt.Errorf("timeout_seconds must be from 0 to %d", maxTimeoutSeconds)
	case !within(e.IdleTimeoutSeconds, maxTimeoutSeconds):
		return fmt.Errorf("idle_timeout_seconds must be from 0 to %d", maxTimeoutSeconds)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if !headerName.MatchString(name) || strings.ContainsFunc(e.Headers[name], unicode.IsControl) {
			return errors.New("headers holds a name or value that HTTP does not allow")
		}
	}
	for _, key := range []string{"model", "messages", "tools", "stream", "n"} {
		if _, set := e.ExtraBody[key]; set {
			return fmt.Errorf("extra_body.%s cannot be set; skillbus decides it", key)
		}
	}
	_, err := e.opening(true)
	return err
}

func checkBaseURL(base string) error {
	u, err := url.Parse(base)
	switch {
	case base == "":
		return errors.New("base_url is required")
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("base_url must be an http or https URL, such as http://localhost:11434/v1")
	case strings.ContainsAny(base, "?#"):
		return errors.New("base_url cannot hold ? or #; use api_key, headers or azure.api_version")
	case strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"):
		return errors.New("base_url must end before /chat/completions")
	}
	return nil
}

func within(value, most float64) bool { return value >= 0 && value <= most }
