// Package faults holds the tests of what skillbus guarantees when things break. Most of them build
// the real programs and kill, pause or cut off their processes. Those take minutes, so they run only with
//
//	go test ./internal/faults -faults -v
package faults
