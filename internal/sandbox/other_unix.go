//go:build unix && !linux

package sandbox

import (
	"os"
	"syscall"
)

// confine has nothing to work with: macOS has no Landlock, and does not enforce memory limits.
func confine(plan) error { return nil }

func self() string {
	path, _ := os.Executable() // with no path, starting it fails
	return path
}

// Orphans go to the system here, so the process group is all that can be ended.
func adoptOrphans() (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{}, nil }
func killOrphans()                                {}
