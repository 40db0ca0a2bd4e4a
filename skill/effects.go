package skill

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Effect is one kind of thing that a call does.
type Effect string

// The effects. Write and Notify make a skill effectful.
const (
	NoOp   Effect = "no_op"
	Write  Effect = "write"
	Notify Effect = "notify"
	Costly Effect = "costly"
)

// Effects is written as one effect or a list of them.
type Effects []Effect

// Has reports whether e lists the effect.
func (e Effects) Has(effect Effect) bool { return slices.Contains(e, effect) }

// UnmarshalJSON reads a name or a list of names.
func (e *Effects) UnmarshalJSON(data []byte) error {
	var one Effect
	if json.Unmarshal(data, &one) == nil {
		*e = Effects{one}
		return nil
	}
	return json.Unmarshal(data, (*[]Effect)(e))
}

// Approval says who must agree to a call. It is written as "required", "none" or an object.
type Approval struct {
	None bool `json:"-"`
	// Roles, if any, ask for someone other than the user who holds one of them.
	Roles   []string `json:"roles,omitempty"`
	Expires Seconds  `json:"expires_seconds,omitempty"`
}

type approvalObject Approval

// MarshalJSON writes "none" or the object.
func (a Approval) MarshalJSON() ([]byte, error) {
	if a.None {
		return []byte(`"none"`), nil
	}
	return json.Marshal(approvalObject(a))
}

// UnmarshalJSON reads any of the three forms.
func (a *Approval) UnmarshalJSON(data []byte) error {
	var word string
	if json.Unmarshal(data, &word) != nil {
		return json.Unmarshal(data, (*approvalObject)(a))
	}
	if word != "required" && word != "none" {
		return fmt.Errorf("approval is %q; want required, none or {roles, expires_seconds}", word)
	}
	*a = Approval{None: word == "none"}
	return nil
}
