package main

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate keeps the terminal's interrupt from a program, and ends it with its children or with this process.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// leaveRoot hands dir and the commands to the user nobody if this is root, as whom PostgreSQL will not run.
func leaveRoot(dir string, commands ...*exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	for _, cmd := range commands {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return os.Chown(dir, nobody, nobody)
}
