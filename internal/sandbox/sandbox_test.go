//go:build linux

package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/sandbox"
)

// family prints the ids of a shell, a child and a daemon that all ignore SIGTERM, and its scratch folder.
const family = `trap '' TERM; sleep 3600 & child=$!; setsid sh -c "echo $$ $child \$\$ $HOME; exec sleep 3600" & wait`

// TestMain lets the test binary stand in for a worker.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "worker" {
		process, err := start(sandbox.Spec{Argv: shell(family), Dir: "."})
		if err == nil {
			_, err = io.Copy(os.Stdout, process.Stdout)
			process.Stop()
		}
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func shell(script string) []string { return []string{"sh", "-c", script} }

func start(spec sandbox.Spec) (*sandbox.Process, error) {
	program, err := sandbox.Prepare(spec)
	if err != nil {
		return nil, err
	}
	return program.Start(context.Background())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, spec sandbox.Spec) (output string, err error) {
	t.Helper()
	process, err := start(spec)
	must(t, err)
	must(t, process.Stdin.Close())
	out, err := io.ReadAll(io.MultiReader(process.Stdout, process.Stderr))
	must(t, errors.Join(err, process.Stdout.Close(), process.Stderr.Close()))
	return strings.TrimSpace(string(out)), process.Wait()
}

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("LLM_API_KEY", "secret")
	out, err := run(t, sandbox.Spec{Argv: []string{"env"}, Dir: t.TempDir(), Env: map[string]string{"REGION": "north"}})
	must(t, err)
	if !strings.Contains(out, "REGION=north") || !strings.Contains(out, "PATH=") || strings.Contains(out, "secret") || strings.Contains(out, "SKILLBUS") {
		t.Errorf("the program sees:\n%s", out)
	}
}

func TestPrepareSaysHowToMendAProgram(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/run.sh", nil, 0o644))
	for program, want := range map[string]string{"./run.sh": "chmod +x", "run.sh": "write ./run.sh", "sh run.sh": "commas"} {
		if _, err := sandbox.Prepare(sandbox.Spec{Argv: []string{program}, Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", program, err, want)
		}
	}
}

func TestFiles(t *testing.T) {
	if !sandbox.Confines() {
		t.Skip("this kernel has no Landlock")
	}
	root := t.TempDir()
	for _, name := range []string{"skill/code", "skill/.env", "skill/state/data/journal", "skill/state/notes", "in/a", "in/creds", "in/named", "out/a", "other/a"} {
		path := filepath.Join(root, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("x"), 0o644)))
	}
	must(t, errors.Join(os.Symlink(".env", root+"/skill/link"), os.Symlink("../other", root+"/skill/door"), os.Symlink("skill", root+"/alias")))
	bystander := exec.Command("sleep", "3600")
	must(t, bystander.Start())
	t.Cleanup(func() { _, _ = bystander.Process.Kill(), bystander.Wait() })

	spec := sandbox.Spec{
		Dir: root + "/skill", Read: []string{"../in", "../in/named"}, Write: []string{root + "/out"},
		Private: []string{root + "/alias/.env", root + "/skill/state/data", root + "/in/creds", root + "/in/named"},
	}
	for script, allowed := range map[string]bool{
		"ls . && cat code state/notes ../in/a ../in/named":                       true,
		"echo x >../out/b && mkdir ~/d && echo x >$TMPDIR/a && ln ~/a ~/d/b":     true,
		"echo x >/dev/null && echo x >/dev/stderr && exec cat /proc/self/limits": true,

		"cat .env": false, "cat link": false, "cat state/data/journal": false, "cat ../in/creds": false,
		"cat ../other/a": false, "cat door/a": false, "ln .env ~/copy": false,
		"echo x >code": false, "echo x >new": false, "echo x >../in/a": false, "rm ../other/a": false,
		fmt.Sprintf("cat /proc/%d/environ", bystander.Process.Pid): false,
		fmt.Sprintf("cat /proc/%d/cmdline", bystander.Process.Pid): false,
	} {
		spec.Argv = shell(script)
		if out, err := run(t, spec); (err == nil) != allowed {
			t.Errorf("%s: allowed = %t, want %t: %s", script, err == nil, allowed, out)
		}
	}

	spec.Read, spec.Argv = []string{"/proc"}, shell(fmt.Sprintf("cat /proc/%d/environ", bystander.Process.Pid))
	if _, err := run(t, spec); err == nil {
		t.Error("a grant of /proc opens another process's environment")
	}
}

func TestMemory(t *testing.T) {
	spec := sandbox.Spec{Dir: t.TempDir(), Argv: []string{"dd", "if=/dev/zero", "of=/dev/null", "count=0", "bs=600M"}}
	if out, err := run(t, spec); err != nil {
		t.Fatalf("under the default: %v: %s", err, out)
	}
	spec.Argv[3], spec.MemoryMB = "count=1", 500
	if out, err := run(t, spec); err == nil {
		t.Errorf("over the limit: %s", out)
	}
}

func TestRuntimesStart(t *testing.T) {
	for _, argv := range [][]string{
		{"python3", "-c", "import ssl, tempfile; tempfile.TemporaryFile(); print(42)"},
		{"node", "-e", "process.memoryUsage(); new WebAssembly.Memory({initial: 1}); console.log(42)"},
	} {
		t.Run(argv[0], func(t *testing.T) {
			need(t, argv[0])
			if out, err := run(t, sandbox.Spec{Argv: argv, Dir: t.TempDir()}); err != nil || out != "42" {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
}

func TestStopAsksFirst(t *testing.T) {
	process, err := start(sandbox.Spec{Dir: t.TempDir(), Argv: shell(`trap 'echo asked; exit' TERM; sh -c 'echo ready; exec sleep 3600' & wait`)})
	must(t, err)
	out := bufio.NewReader(process.Stdout)
	_, err = out.ReadString('\n')
	must(t, err)
	process.Stop()
	if rest, _ := io.ReadAll(out); string(rest) != "asked\n" {
		t.Errorf("after SIGTERM it printed %q", rest)
	}
}

func TestStopEndsTheFamily(t *testing.T) {
	t.Parallel()
	need(t, "setsid")
	process, err := start(sandbox.Spec{Argv: shell(family), Dir: t.TempDir()})
	must(t, err)
	gone := watchFamily(t, process.Stdout)
	process.Stop()
	if !gone() {
		t.Error("something is left")
	}
}

func TestNothingOutlivesAKilledWorker(t *testing.T) {
	t.Parallel()
	need(t, "setsid")
	worker := exec.Command(os.Args[0], "worker")
	out, err := worker.StdoutPipe()
	must(t, err)
	must(t, worker.Start())
	gone := watchFamily(t, out)
	must(t, worker.Process.Kill())
	_ = worker.Wait()
	for deadline := time.Now().Add(10 * time.Second); !gone(); <-time.After(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("something is left")
		}
	}
}

// watchFamily reads what family prints, and returns a test of whether all of it is gone.
func watchFamily(t *testing.T, out io.Reader) (gone func() bool) {
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	fields := strings.Fields(line)
	exists := func(field string) bool {
		if pid, err := strconv.Atoi(field); err == nil {
			return syscall.Kill(pid, 0) == nil
		}
		_, err := os.Stat(field)
		return err == nil
	}
	if len(fields) != 4 || slices.ContainsFunc(fields, func(field string) bool { return !exists(field) }) {
		t.Fatalf("the family did not start: %s", line)
	}
	return func() bool { return !slices.ContainsFunc(fields, exists) }
}
