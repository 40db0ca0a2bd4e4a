// Package stack spares a short-lived goroutine the cost of growing its stack a step at a time.
package stack

// Grow takes the stack to 16 KB, which JSON and NATS code need, in one step. Called first in a
// goroutine it has next to nothing to copy, whereas each later doubling copies and rewrites every frame.
//
//go:noinline
func Grow() {
	if never { // the frame is reserved on entry all the same, and this spares clearing it
		var frame [10 << 10]byte
		keep(frame[:])
	}
}

var never bool

//go:noinline
func keep([]byte) {}
