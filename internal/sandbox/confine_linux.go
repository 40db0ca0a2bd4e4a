package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Confines reports whether programs are kept from the files that they were not granted.
func Confines() bool { return landlockVersion() > 0 }

func landlockVersion() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

// confine restricts the calling thread, and whatever it executes.
func confine(p plan) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if Confines() {
		config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: ll.ScopeSignal}.BestEffort()
		ruleset, flags, err := config.NewRulesetFD(fileRules(p)...)
		if err != nil {
			return err
		}
		if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
			return err
		}
	}
	if err := dropCapabilities(); err != nil {
		return err
	}
	// RLIMIT_AS would count the address space that runtimes reserve and never touch.
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	bytes := min(limit.Max, p.MemoryBytes)
	return unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: bytes, Max: bytes})
}

// dropCapabilities leaves a root worker's program only the power to use granted files that another
// user owns. With the rest it could lift its limits and read other processes.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	keep := held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	return unix.Capset(&header, &kept[0])
}

func fileRules(p plan) []landlock.Rule {
	var private []string
	for _, path := range p.Private {
		private = append(private, realPath(path))
	}
	// A manifest that names a private path itself means it.
	except := func(named []string) []string {
		return slices.DeleteFunc(slices.Clone(private), func(path string) bool { return slices.Contains(named, path) })
	}
	var rules []landlock.Rule
	for _, path := range slices.Concat(readablePaths(p), p.Read) {
		rules = append(rules, allow(realPath(path), false, except(p.Read))...)
	}
	for _, path := range slices.Concat(devices, p.Write, []string{p.Scratch}) {
		rules = append(rules, allow(realPath(path), true, except(p.Write))...)
	}
	return rules
}

// allow grants path, less the private paths in it. Landlock has no rule that denies, so a folder
// that holds one can only be listed, and its other entries are granted one by one.
func allow(path string, write bool, private []string) []landlock.Rule {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&os.ModeSymlink != 0 || slices.Contains(private, path) {
		return nil // a link leads where its target's rules let it
	}
	prefix := strings.TrimSuffix(path, "/") + "/"
	if !info.IsDir() || !slices.ContainsFunc(private, func(p string) bool { return strings.HasPrefix(p, prefix) }) {
		return []landlock.Rule{rule(path, info.IsDir(), write).IgnoreIfMissing()}
	}
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, path)}
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	for _, entry := range entries {
		rules = append(rules, allow(prefix+entry.Name(), write, private)...)
	}
	return rules
}

func rule(path string, dir, write bool) landlock.FSRule {
	switch {
	case !write && !dir:
		return landlock.ROFiles(path)
	case !write:
		return landlock.RODirs(path)
	case !dir:
		return landlock.RWFiles(path).WithResolveUnix()
	case landlockVersion() < 2: // where asking for more would turn Landlock off
		return landlock.RWDirs(path)
	}
	return landlock.RWDirs(path).WithResolveUnix().WithRefer()
}

// realPath resolves the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
