package bus

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
)

type unwritable struct {
	net.Conn
	err error
}

func (c unwritable) Write([]byte) (int, error) { return 0, c.err }

func TestAFailedWriteEndsReadingOnlyIfTheServerHangs(t *testing.T) {
	for failure, want := range map[error]string{syscall.EPIPE: "bad certificate", os.ErrDeadlineExceeded: ""} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			conn := gather(unwritable{near, failure})
			defer conn.Close()
			go func() {
				_, _ = io.WriteString(far, "bad certificate")
				far.Close()
			}()
			_, _ = io.WriteString(conn, "CONNECT")
			synctest.Wait()
			if _, err := io.WriteString(conn, "PING"); !errors.Is(err, failure) {
				t.Errorf("after %v, a write gives %v", failure, err)
			}
			if heard, _ := io.ReadAll(conn); string(heard) != want {
				t.Errorf("after %v, the reader hears %q", failure, heard)
			}
		})
	}
}
