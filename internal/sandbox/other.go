//go:build !linux

package sandbox

// Confines reports whether programs are kept from the files that they were not granted.
func Confines() bool { return false }

// Unread counts the bytes written to Stdin that the program has surely not read.
func (p *Process) Unread() int { return 0 }
