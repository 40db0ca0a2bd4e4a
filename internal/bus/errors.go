package bus

import (
	"errors"
	"io/fs"
	"net/url"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrConflict means that another writer got to the subject first.
	ErrConflict = errors.New("another writer got there first")
	// ErrNotFound means that no stored message matches.
	ErrNotFound = jetstream.ErrMsgNotFound
	// ErrFull means that the stream or its disk has no room.
	ErrFull = errors.New("skillbus has no room to store more")

	errBadURL = errors.New("it is not a valid URL")
)

// Server error codes that nats.go does not name.
const (
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeAccountResources      jetstream.ErrorCode = 10002
	codeStorageExceeded       jetstream.ErrorCode = 10047
	codeStoreFailed           jetstream.ErrorCode = 10077
	codeDuplicateInFlight     jetstream.ErrorCode = 10158
	codeWriteInFlight         jetstream.ErrorCode = 10164
	codeTooManyRequests       jetstream.ErrorCode = 10167
)

func code(err error) jetstream.ErrorCode {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode
	}
	return 0
}

// withoutURL replaces an error that would quote the URL, and so its password.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return errBadURL
	}
	return err
}

// misconfigured reports whether connecting again cannot help.
func misconfigured(err error) bool {
	_, badFile := errors.AsType[*fs.PathError](err)
	return badFile || errors.Is(err, errBadURL) || errors.Is(err, nats.ErrAuthorization)
}
