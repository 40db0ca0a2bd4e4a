// Package sandbox runs a skill's program with only what the skill declares, and sees to it that
// neither the program nor anything it starts outlives the worker.
//
// On Unix the worker's own binary does both jobs, started again in a role that this package's
// init function takes over, so main needs no code for it:
//
//	worker ── supervisor ── launcher, which confines itself and becomes the program
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// DefaultMemoryMB leaves room for what Python, Node.js, Go and Java reserve without using it.
const DefaultMemoryMB = 2048

// inherited are the worker's variables that every program sees. None of them holds a secret.
var inherited = []string{
	"LANG", "LC_ALL", "LC_CTYPE", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	"JAVA_HOME", "PYENV_VERSION", "SYSTEMROOT", "COMSPEC", "PATHEXT",
}

// Spec describes a program and what it may reach.
type Spec struct {
	Argv []string
	// Dir is where the program starts. It may read this folder.
	Dir string
	// Env holds the declared variables.
	Env map[string]string
	// Read and Write grant more paths, absolute or from Dir.
	Read, Write []string
	// Private paths are left out of any folder that the program may use.
	Private []string
	// MemoryMB limits each of the program's processes.
	MemoryMB int
}

// Program is a checked [Spec] that can be started any number of times.
type Program struct{ plan plan }

// plan is a Spec with every path resolved, as the launcher is given it.
type plan struct {
	Path, Dir, Scratch   string
	Argv, Env, Search    []string
	Read, Write, Private []string
	MemoryBytes          uint64
}

// Prepare finds the program and the granted paths. It starts nothing.
func Prepare(spec Spec) (*Program, error) {
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return nil, err
	}
	p := plan{Dir: dir, Argv: slices.Clone(spec.Argv), Search: searchPath(dir, spec.Env)}
	p.MemoryBytes = uint64(cmp.Or(spec.MemoryMB, DefaultMemoryMB)) << 20
	if p.Path, err = findProgram(spec.Argv[0], dir, p.Search); err != nil {
		return nil, err
	}
	p.Argv[0] = p.Path // Python finds its virtual environment by this
	if p.Read, err = grants(dir, spec.Read); err != nil {
		return nil, fmt.Errorf("sandbox.read: %w", err)
	}
	if p.Write, err = grants(dir, spec.Write); err != nil {
		return nil, fmt.Errorf("sandbox.write: %w", err)
	}
	for _, path := range spec.Private {
		if path == "" {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		p.Private = append(p.Private, path)
	}
	p.Env = environment(p.Search, spec.Env)
	return &Program{p}, nil
}

// searchPath is PATH, led by the skill's own virtual environment if it has one.
func searchPath(dir string, declared map[string]string) []string {
	search := filepath.SplitList(cmp.Or(declared["PATH"], os.Getenv("PATH")))
	search = slices.DeleteFunc(search, func(entry string) bool { return !filepath.IsAbs(entry) })
	venv := filepath.Join(dir, ".venv", "bin")
	if runtime.GOOS == "windows" {
		venv = filepath.Join(dir, ".venv", "Scripts")
	}
	if _, err := os.Stat(venv); err == nil {
		search = slices.Insert(search, 0, venv)
	}
	return search
}

func findProgram(name, dir string, search []string) (string, error) {
	if filepath.Base(name) != name {
		path, err := exec.LookPath(within(dir, name))
		if errors.Is(err, fs.ErrPermission) {
			return "", fmt.Errorf("the program %s is not executable; mark it so with chmod +x", name)
		}
		return path, err
	}
	for _, entry := range search {
		if path, err := exec.LookPath(filepath.Join(entry, name)); err == nil {
			return path, nil
		}
	}
	if strings.Contains(name, " ") {
		return "", fmt.Errorf("the program %q is not on PATH; put commas between a program and its arguments", name)
	}
	return "", fmt.Errorf("the program %q is not on PATH; write ./%[1]s for a file in the skill's folder", name)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func grants(dir string, paths []string) (resolved []string, err error) {
	for _, path := range paths {
		if path, err = filepath.EvalSymlinks(within(dir, path)); err != nil {
			return nil, err
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

func environment(search []string, declared map[string]string) []string {
	// Python would otherwise hold its lines back, and choose an encoding by locale.
	values := map[string]string{"PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"}
	if home, err := os.UserHomeDir(); err == nil && runtime.GOOS == "linux" {
		values["PYTHONUSERBASE"] = filepath.Join(home, ".local") // pip install --user, though HOME moves
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			values[name] = value
		}
	}
	maps.Copy(values, declared)
	values["PATH"] = strings.Join(search, string(filepath.ListSeparator))

	var env []string
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	return env
}

// withScratch gives one process its own home and temporary folder.
func (p plan) withScratch(dir string) plan {
	p.Scratch, p.Env = dir, slices.Clone(p.Env)
	for _, name := range []string{"HOME", "TMPDIR", "USERPROFILE", "TEMP", "TMP"} {
		if p.variable(name) == "" {
			p.Env = append(p.Env, name+"="+dir)
		}
	}
	return p
}

func (p plan) variable(name string) string {
	for _, entry := range p.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
