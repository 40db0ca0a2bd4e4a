package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// system is what programs need to start, resolve names and verify certificates. It takes /etc and
// /proc piece by piece, since they also hold keys and other processes' command lines.
var system = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /nix/store
	/etc/ld.so.cache /etc/ld-musl-*.path /etc/localtime /etc/timezone /etc/os-release /etc/locale.alias
	/etc/passwd /etc/group /etc/nsswitch.conf /etc/resolv.conf /etc/hosts /etc/host.conf /etc/gai.conf
	/etc/services /etc/protocols /etc/mime.types /etc/fonts
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
	/etc/python3* /etc/perl /etc/php /etc/java*
	/proc/self /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/sys/vm
	/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm`)

// readablePaths lists what a program may read with no grant. Some of it may not exist.
func readablePaths(p plan) []string {
	paths := []string{p.Dir, p.Path}
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		paths = append(paths, matches...)
	}
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "JAVA_HOME"} {
		paths = append(paths, filepath.SplitList(p.variable(name))...)
	}
	if base := p.variable("PYTHONUSERBASE"); base != "" {
		paths = append(paths, filepath.Join(base, "lib"))
	}
	for _, bin := range slices.Concat(p.Search, []string{filepath.Dir(p.Path), filepath.Dir(realPath(p.Path))}) {
		paths = append(paths, installation(bin)...)
	}
	// pyenv picks a version by the nearest such file.
	for dir := p.Dir; dir != "/"; dir = filepath.Dir(dir) {
		paths = append(paths, filepath.Join(filepath.Dir(dir), ".python-version"))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// installation lists what the programs in a folder need in order to run. It is not the folder's
// parent, which for ~/bin or ~/.cargo/bin holds credentials.
func installation(bin string) []string {
	prefix := filepath.Dir(bin)
	switch filepath.Base(bin) {
	case "shims": // pyenv, rbenv and the like keep every version beside their shims
		return []string{prefix}
	case "bin", "sbin":
	default:
		return nil
	}
	paths := []string{bin}
	for _, name := range []string{"lib", "lib64", "libexec", "ssl/cacert.pem", "pyvenv.cfg"} {
		paths = append(paths, filepath.Join(prefix, name))
	}
	if base := basePython(prefix); base != "" {
		paths = append(paths, base, filepath.Join(filepath.Dir(base), "lib"))
	}
	return paths
}

// basePython returns the bin folder of the Python that a virtual environment was made from.
func basePython(venv string) string {
	config, _ := os.ReadFile(filepath.Join(venv, "pyvenv.cfg")) // most folders have none
	for line := range strings.Lines(string(config)) {
		if home, ok := strings.CutPrefix(line, "home = "); ok {
			python := realPath(filepath.Join(strings.TrimSpace(home), "python3"))
			if bin := filepath.Dir(python); filepath.Base(bin) == "bin" {
				return bin
			}
		}
	}
	return ""
}
