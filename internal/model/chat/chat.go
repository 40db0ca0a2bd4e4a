// Package chat holds the types of a conversation with a model.
//
// Sessions keep these values in the journal, so the JSON tags are a stored format.
package chat

import "encoding/json"

// Role says who wrote a message.
type Role string

// The roles, spelled as they are on the wire.
const (
	System     Role = "system"
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool" // the name Tool belongs to the type below
)

// Message is one entry of a conversation.
type Message struct {
	Role   Role   `json:"role"`
	Text   string `json:"text,omitempty"`
	Calls  []Call `json:"calls,omitempty"`
	CallID string `json:"call_id,omitempty"` // the call that a ToolResult message answers
	Echo   *Echo  `json:"echo,omitempty"`
}

// Echo holds reasoning fields that must go back with a message, only to the endpoint that sent them.
type Echo struct {
	Endpoint string                     `json:"endpoint"`
	Fields   map[string]json.RawMessage `json:"fields,omitempty"`
}

// Call is a model's wish to run a tool.
type Call struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // always a valid JSON object
	// Extra is the provider's extra_content. It goes back only to Message.Echo.Endpoint.
	Extra json.RawMessage `json:"extra,omitempty"`
	// Broken says why the arguments could not be read. Arguments is then {}, and the call must not run.
	Broken string `json:"broken,omitempty"`
}

// Tool is a skill as a model sees it.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}
