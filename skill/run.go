package skill

import "encoding/json"

// Run says how a skill is carried out. Exactly one kind is set.
type Run struct {
	Builtin string   `json:"builtin,omitempty"`
	HTTP    *HTTP    `json:"http,omitempty"`
	Command []string `json:"command,omitempty"`
	Process []string `json:"process,omitempty"`
	Python  string   `json:"python,omitempty"`
	MCP     *MCP     `json:"mcp,omitempty"`
	// Instructions names the Markdown file of a skill that is only text for the model.
	Instructions string `json:"instructions,omitempty"`
	Steps        []Step `json:"steps,omitempty"`
	// Reply, beside Steps, is a template that answers the user with no further model call.
	Reply string `json:"reply,omitempty"`
}

// HTTP calls an endpoint. URL, Headers and Body may hold {arguments.x} and {context.x}.
type HTTP struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    json.RawMessage   `json:"body,omitempty"`
}

// MCP offers each tool of a Model Context Protocol server as a skill.
type MCP struct {
	Command []string          `json:"command,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Tools limits which tools are offered; all if empty.
	Tools []string `json:"tools,omitempty"`
	// TrustHints lets the server declare a tool read-only or idempotent.
	TrustHints bool `json:"trust_hints,omitempty"`
}

// Step is one node of a workflow: a call to Skill, or a Prompt to the model.
// Its strings may hold {arguments.x} and {steps.ID.x}.
type Step struct {
	ID        string          `json:"id"`
	Skill     string          `json:"skill,omitempty"`
	Prompt    string          `json:"prompt,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// After orders this step behind others whose output it does not use.
	After []string `json:"after,omitempty"`
	// When is a condition; the step is skipped unless it holds.
	When string `json:"when,omitempty"`
	// Fallback takes the step's place if it fails.
	Fallback *Action `json:"fallback,omitempty"`
	// Rollback undoes the step if the workflow fails or is cancelled later.
	Rollback *Action `json:"rollback,omitempty"`
}

// Action is a skill call that a step makes in place of, or to undo, its own.
type Action struct {
	Skill     string          `json:"skill"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}
