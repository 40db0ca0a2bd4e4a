//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// launch confines this process and replaces it with the program. It returns only on failure.
// It runs in init, and so on one thread, whose restrictions are the ones that exec keeps.
func launch(p plan) error {
	for fd := range 3 {
		if err := unix.Dup2(stdinFD+fd, fd); err != nil {
			return err
		}
		syscall.CloseOnExec(stdinFD + fd)
	}
	syscall.CloseOnExec(failureFD)
	if err := os.Chdir(p.Dir); err != nil {
		return err
	}
	if err := confine(p); err != nil {
		return fmt.Errorf("confine the program: %w", err)
	}
	err := syscall.Exec(p.Path, p.Argv, p.Env)
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("%s: %w; a script needs a #! line that names a program, and LF line ends", p.Path, err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%s: %w; its interpreter may need a place in sandbox.read", p.Path, err)
	}
	return fmt.Errorf("%s: %w", p.Path, err)
}
