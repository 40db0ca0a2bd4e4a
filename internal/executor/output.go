package executor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
)

// Limits on what leaves the worker. Text is cut short; too much next_context is output_invalid.
const (
	maxMessageBytes     = 4 << 10
	maxSummaryBytes     = 16 << 10
	maxNextContextBytes = 64 << 10
	previewBytes        = 16 << 10
	// envelopeBytes is room for the report or claim around an outcome.
	envelopeBytes = 2 << 10
)

// check turns a result that breaks the manifest or a limit into output_invalid.
func (s *Skill) check(result skill.Result) skill.Result {
	size := 0
	for name, value := range result.NextContext {
		if size += len(name) + len(value); size > maxNextContextBytes {
			return skill.Failure(skill.OutputInvalid, "next_context is larger than %d KB", maxNextContextBytes>>10)
		}
		if !json.Valid(value) {
			return skill.Failure(skill.OutputInvalid, "a value in next_context is not JSON")
		}
	}
	if result.Status == skill.StatusOK && s.output != nil {
		if err := s.output.Check(result.Data); err != nil {
			return skill.Failure(skill.OutputInvalid, "the output does not fit output_schema: %v", err)
		}
	}
	return result
}

// fits reports whether an outcome can travel in a message whose body holds limit bytes.
func fits(o *wire.Outcome, limit int) bool {
	if len(o.Data) > wire.MaxInlineData {
		return false
	}
	const mostGrowth = 6 // a control character becomes \u0001
	text := len(o.Summary) + len(o.Message) + len(o.Suggestion) + len(o.Preview) + len(o.Code)
	if o.NextContext != nil {
		text += maxNextContextBytes
	}
	limit -= envelopeBytes
	return len(o.Data)+mostGrowth*text <= limit || len(wire.JSON(o)) <= limit
}

// detach takes the data out of an outcome that does not fit, and leaves its size and start.
func detach(o *wire.Outcome, limit int) (data []byte) {
	data, o.Data, o.Size = o.Data, nil, len(o.Data)
	o.Preview = wire.Prefix(string(data[:min(len(data), previewBytes+1)]), previewBytes)
	if !fits(o, limit) {
		o.Result, o.Size, o.Preview = skill.Failure(skill.OutputInvalid, "the result is too large for this NATS server's max_payload"), 0, ""
		return nil
	}
	return data
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
