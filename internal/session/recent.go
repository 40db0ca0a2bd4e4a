package session

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// MaxRecent is how many answered requests a session recognises when they are repeated.
const MaxRecent = 1000

// Recent remembers the last answered requests, oldest first, at 16 bytes each.
type Recent []answered

// answered holds a request id's hash, and the sequence that its reply's record follows.
type answered struct{ ID, After uint64 }

func hashID(id string) uint64 {
	sum := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(sum[:])
}

func (r Recent) with(id string, after uint64) Recent {
	return append(r[max(len(r)-MaxRecent+1, 0):], answered{hashID(id), after})
}

// Find returns the sequence that the request's reply follows in the journal.
func (r Recent) Find(id string) (after uint64, ok bool) {
	hash := hashID(id)
	for _, a := range slices.Backward(r) {
		if a.ID == hash {
			return a.After, true
		}
	}
	return 0, false
}

// MarshalText packs the list as base64.
func (r Recent) MarshalText() ([]byte, error) {
	packed := make([]byte, 0, 16*len(r))
	for _, a := range r {
		packed = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(packed, a.ID), a.After)
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText undoes MarshalText.
func (r *Recent) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed)%16 != 0 {
		return errors.New("the list of recent requests is damaged")
	}
	*r = make(Recent, 0, len(packed)/16)
	for pair := range slices.Chunk(packed, 16) {
		*r = append(*r, answered{binary.BigEndian.Uint64(pair), binary.BigEndian.Uint64(pair[8:])})
	}
	return nil
}
