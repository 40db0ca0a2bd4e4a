package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Request asks for one turn of a session.
type Request struct {
	// ID makes the request safe to send again: a repeat of one of the session's last 1,000 runs nothing.
	ID      string `json:"id,omitempty"`
	Message string `json:"message,omitempty"`
	// History adds turns that took place elsewhere to the session, just before this one.
	History []Exchange `json:"history,omitempty"`
	OnBusy  OnBusy     `json:"on_busy,omitempty"`
	User    *User      `json:"user,omitempty"`
	// Stream asks for deltas while the answer is written.
	Stream bool   `json:"stream,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// Skill runs that skill with Arguments, and no model chooses.
	Skill     string          `json:"skill,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Metadata is any object. It comes back on the reply.
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Exchange is one earlier turn.
type Exchange struct {
	Message string `json:"message"`
	Reply   string `json:"reply"`
}

// OnBusy says what a request does while an earlier turn of its session runs.
type OnBusy string

// The choices. The default is Queue.
const (
	Queue     OnBusy = "queue"
	Reject    OnBusy = "reject"
	Interrupt OnBusy = "interrupt"
)

// User is a person, as the app vouches for them. Skills see it; the model does not.
type User struct {
	ID         string          `json:"id,omitempty"`
	Roles      []string        `json:"roles,omitempty"`
	Attributes json.RawMessage `json:"attributes,omitempty"`
}

// Key is the user's ID, or "" for no user.
func (u *User) Key() string {
	if u == nil {
		return ""
	}
	return u.ID
}

// HasAny reports whether the user holds one of the roles. Everyone passes an empty list.
func (u *User) HasAny(roles []string) bool {
	return len(roles) == 0 || u != nil && slices.ContainsFunc(roles, func(role string) bool {
		return slices.Contains(u.Roles, role)
	})
}

// ParseRequest reads a request body: a JSON object, or else the message as plain text.
// With an error it still returns the ID and metadata where they could be read.
func ParseRequest(body []byte) (Request, error) {
	var r Request
	text, err := clean(body)
	if err == nil && !isObject(text) {
		r.Message = string(text)
	} else if err == nil {
		err = decode(text, &r)
	}
	if err == nil {
		err = r.Validate()
	}
	if err != nil {
		return salvage(body, r), err
	}
	r.Arguments, r.Metadata = orAbsent(r.Arguments), orAbsent(r.Metadata)
	return r, nil
}

// Validate names the first thing that makes r unusable.
func (r *Request) Validate() error {
	switch {
	case len(r.ID) > MaxIDBytes:
		return fmt.Errorf("id is over %d bytes", MaxIDBytes)
	case r.Skill == "" && strings.TrimSpace(r.Message) == "":
		return errors.New("message is missing or blank")
	case r.Skill == "" && orAbsent(r.Arguments) != nil:
		return errors.New("arguments are given without a skill")
	case len(r.History) > MaxHistory:
		return fmt.Errorf("history has over %d turns", MaxHistory)
	case r.Skill != "" && len(r.History) > 0:
		return errors.New("history cannot go with a skill")
	case !objectOrAbsent(r.Arguments):
		return errors.New("arguments must be an object")
	case !objectOrAbsent(r.Metadata):
		return errors.New("metadata must be an object")
	case r.OnBusy != "" && r.OnBusy != Queue && r.OnBusy != Reject && r.OnBusy != Interrupt:
		return fmt.Errorf("on_busy is %.40q; want queue, reject or interrupt", r.OnBusy)
	}
	return nil
}

// salvage keeps what lets a caller match a rejection to its request.
func salvage(body []byte, partial Request) Request {
	r := Request{ID: partial.ID}
	if r.ID == "" {
		r.ID = leadingID(body)
	}
	if len(r.ID) > MaxIDBytes {
		r.ID = ""
	}
	if isObject(partial.Metadata) {
		r.Metadata = partial.Metadata
	}
	return r
}
