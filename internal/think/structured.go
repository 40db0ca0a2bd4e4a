package think

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/skillbus/skillbus/internal/model/chat"
	"github.com/skillbus/skillbus/internal/schema"
)

// maxRepairs is how often a model may try again at an answer that does not fit the output schema.
const maxRepairs = 2

// structured reads an answer as JSON, with or without a code fence, and checks it.
func structured(text string, output *schema.Schema) (json.RawMessage, error) {
	text = strings.TrimSpace(text)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```"))
	}
	data := json.RawMessage(text)
	if !json.Valid(data) {
		return nil, errors.New("it is not JSON")
	}
	if err := output.Check(data); err != nil {
		return nil, err
	}
	return data, nil
}

// withCorrection asks again after an answer that does not fit.
func withCorrection(messages []chat.Message, answer *chat.Message, fault error) []chat.Message {
	return append(messages, *answer, chat.Message{Role: chat.User,
		Text: fmt.Sprintf("That answer does not fit the required JSON Schema: %v. Answer again, with the JSON alone.", fault)})
}
