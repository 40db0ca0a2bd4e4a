package sandbox

import "golang.org/x/sys/unix"

// Unread counts the bytes written to Stdin that the program has surely not read.
func (p *Process) Unread() (n int) {
	if conn, err := p.Stdin.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}
