package model

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"sync"
)

// writeBufferBytes is a connection's own buffer. A smaller body can leave in one write with its header.
const writeBufferBytes = 2 << 10

// Every request repeats the conversation, so buffers of that size would be most of a worker's garbage.
var (
	bodyBuffers = sync.Pool{New: func() any { return new([]byte) }}
	copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}
)

// newBody returns what encode appends to a buffer, and its length.
func newBody(encode func([]byte) []byte) (io.ReadCloser, int64) {
	buffer := bodyBuffers.Get().(*[]byte)
	*buffer = encode((*buffer)[:0])
	length := len(*buffer)
	if length >= writeBufferBytes {
		return &lentBody{buffer: buffer, unread: *buffer}, int64(length)
	}
	defer bodyBuffers.Put(buffer)
	return io.NopCloser(bytes.NewReader(bytes.Clone(*buffer))), int64(length) // net/http sends the header ahead of any other reader
}

// lentBody gives its buffer back once it is sent, so a turn does not hold it while the model thinks.
type lentBody struct {
	mu     sync.Mutex // HTTP/2 may close a body while it reads it
	buffer *[]byte
	unread []byte
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.buffer == nil:
		return 0, http.ErrBodyReadAfterClose
	case len(b.unread) == 0:
		return 0, io.EOF
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *lentBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.buffer != nil {
		bodyBuffers.Put(b.buffer)
		b.buffer, b.unread = nil, nil
	}
	return nil
}

// thriftyConn copies a body through a shared buffer, where a plain connection makes one each time.
type thriftyConn struct{ net.Conn }

func (c thriftyConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buffer[:])
}
