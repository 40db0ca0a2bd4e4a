package sandbox

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// self names the running binary, even after an upgrade has replaced its file.
func self() string { return "/proc/self/exe" }

// adoptOrphans makes this process the parent of any descendant that loses its own, so that a daemon
// cannot slip away. A child started with the attributes dies with this process.
func adoptOrphans() (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// killOrphans kills this process's children.
func killOrphans() {
	us := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // pid (name) state parent …
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) > 1 && string(fields[1]) == us {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
