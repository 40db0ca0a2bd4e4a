// Package stack spares a short-lived goroutine the cost of growing its stack a step at a time.
package stack

// Grow takes the stack to the size that JSON and HTTP code need, in one step. Called first in a
// goroutine it has next to nothing to copy, whereas each later doubling copies and rewrites every frame.
//
//go:noinline
func Grow() {
	var frame [10 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
