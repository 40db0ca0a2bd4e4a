package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Action is what a control message does.
type Action string

// The actions.
const (
	Approve  Action = "approve"
	Deny     Action = "deny"
	Cancel   Action = "cancel"
	Complete Action = "complete"
	Feedback Action = "feedback"
	Erase    Action = "erase"
	// Recall announces a request's stored reply again, for a caller that may have missed it.
	Recall Action = "recall"
)

// Control steers a session. It never overtakes the request published before it.
type Control struct {
	Action  Action `json:"action"`
	Request string `json:"request,omitempty"`
	Call    string `json:"call,omitempty"`
	By      *User  `json:"by,omitempty"`
	// Reason goes with Deny and Feedback.
	Reason string `json:"reason,omitempty"`
	// Result goes with Complete, and is a skill's result envelope.
	Result json.RawMessage `json:"result,omitempty"`
	// Score goes with Feedback. Higher is better; the scale is the app's.
	Score *float64 `json:"score,omitempty"`
	// IdleSince goes with Erase, and spares a session that is busy or was used after that time.
	IdleSince time.Time `json:"idle_since,omitzero"`
}

// ParseControl reads the body of a control message.
func ParseControl(body []byte) (Control, error) {
	var c Control
	text, err := clean(body)
	if err == nil {
		err = decode(text, &c)
	}
	if err != nil {
		return Control{}, err
	}
	return c, c.Validate()
}

// Validate names the first thing that c's action lacks.
func (c *Control) Validate() error {
	switch c.Action {
	case Approve, Deny:
		return require(c.Call != "", "approve and deny need a call")
	case Cancel:
		return require(c.Request != "" || c.Call != "", "cancel needs a request or a call")
	case Complete:
		return require(c.Call != "" && isObject(c.Result), "complete needs a call and a result envelope")
	case Feedback:
		return require(c.Request != "" && c.Score != nil, "feedback needs a request and a score")
	case Recall:
		return require(c.Request != "", "recall needs a request")
	case Erase:
		return nil
	}
	return fmt.Errorf("action is %.40q; want approve, deny, cancel, complete, feedback, recall or erase", c.Action)
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}
