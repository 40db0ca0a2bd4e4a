package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// describe lists the hardware, versions and settings that the figures depend on.
func (b *bench) describe(ctx context.Context) []string {
	return []string{
		"Machine: " + hardware() + ", " + firstLine(ctx, "uname", "-srm"),
		"skillbus " + firstLine(ctx, "git", "describe", "--always", "--dirty") + ", " + runtime.Version(),
		firstLine(ctx, filepath.Join(b.bin, "nats-server"), "--version"),
		firstLine(ctx, "redis-server", "--version"),
		fmt.Sprintf("Warm-up %v, then %v measured; median of %d", b.Warmup, b.Duration, b.Repeat),
	}
}

// find returns the path of a peer's server, and adds its version and its library's to the report.
func (b *bench) find(ctx context.Context, server, library string) (string, error) {
	path, err := exec.LookPath(server)
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	versions := firstLine(ctx, path, "--version")
	if info, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(info.Deps, func(m *debug.Module) bool { return m.Path == library }); i >= 0 {
			versions += ", with " + library + " " + info.Deps[i].Version
		}
	}
	if !slices.Contains(b.report.Setup, versions) {
		b.report.Setup = append(b.report.Setup, versions)
	}
	return filepath.Abs(path)
}

func hardware() string {
	text := fmt.Sprintf("%d cores", runtime.NumCPU())
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
		text += " of " + cpus[0].ModelName
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		text += fmt.Sprintf(", %.0f GB", float64(*memory.MemTotalBytes)/1e9)
	}
	if load, err := proc.LoadAvg(); err == nil {
		text += fmt.Sprintf(", load %.1f at the start", load.Load1)
	}
	return text
}

func firstLine(ctx context.Context, program string, args ...string) string {
	out, err := exec.CommandContext(ctx, program, args...).Output()
	if err != nil {
		return fmt.Sprintf("(%s: %v)", program, err)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	return line
}
