package wire

import "time"

// Mirrored is a skill worker's answer to a shadow call.
type Mirrored struct {
	// Outcome is masked like any other. A call whose arguments pass but which may not run is ok with no data.
	Outcome Outcome `json:"outcome,omitzero"`
	// Hash is the SHA-256, in hex, of data too large to send. Outcome.Size is then its length.
	Hash     string `json:"hash,omitempty"`
	Executed bool   `json:"executed,omitempty"`
	// Dropped is set when the worker had no room for the call, or was stopping.
	Dropped bool          `json:"dropped,omitempty"`
	Took    time.Duration `json:"took,omitempty"`
}
