package session

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// MaxShownBytes is how much of a result the model sees at once.
const MaxShownBytes = 16 << 10

// modelIDLength is the one length of call id that every endpoint accepts.
const modelIDLength = 9

func modelID(id string) string { return id[:modelIDLength] }

// KnownAs reports whether the model knows the call with this id under that name.
// The result of a task goes by the second part of the id.
func KnownAs(id, name string) bool { return modelID(id) == name || modelID(id[modelIDLength:]) == name }

// Text is a result's data as the model reads it: a JSON string without its quotes.
func Text(data json.RawMessage) string {
	var text string
	if len(data) > 0 && data[0] == '"' && json.Unmarshal(data, &text) == nil {
		return text
	}
	return string(data)
}

// show renders an outcome for the model, which knows the call by id.
func show(o *wire.Outcome, id string) string {
	if o.Status != skill.StatusOK {
		return string(wire.JSON(struct {
			Code       skill.Code `json:"error_code"`
			Message    string     `json:"message,omitempty"`
			Suggestion string     `json:"suggestion,omitempty"`
		}{o.Code, wire.Prefix(o.Message, MaxShownBytes), wire.Prefix(o.Suggestion, MaxShownBytes)}))
	}
	text := Text(o.Data)
	if o.Object != "" {
		text = wire.Prefix(o.Preview, MaxShownBytes) + Shortened(id)
	} else if len(text) > MaxShownBytes {
		text = wire.Prefix(text, MaxShownBytes) + Shortened(id)
	}
	if o.Summary != "" {
		text = wire.Prefix(o.Summary, MaxShownBytes) + "\n" + text
	}
	if strings.TrimSpace(text) == "" {
		return "done, with no output"
	}
	return text
}

const shortenedEnd = ` shows all of it.]`

// Shortened is the note that ends a result of which the model sees only the start.
func Shortened(id string) string {
	return fmt.Sprintf("\n[Shortened. %s with call %q%s", wire.ReadResult, id, shortenedEnd)
}

// IsShortened reports whether a message ends in that note.
func IsShortened(text string) bool { return strings.HasSuffix(text, shortenedEnd) }

func taskStarted(id string) string {
	return `{"status":"started","task":"` + id + `","note":"The task runs in the background. Its result will follow in a later turn."}`
}
