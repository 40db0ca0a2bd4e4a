package rollout_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/cli"
)

// TestMain makes the test binary the skillbus command when it is run by that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "skillbus" {
		cli.Program().Main()
	}
	m.Run()
}

func TestTheGuide(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the guide is written for sh")
	}
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile("../../docs/rollout.md")
	must(err)
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		blocks = append(blocks, string(match[1]))
	}
	self, err := os.Executable()
	must(err)
	bin, folder := t.TempDir(), t.TempDir()
	must(os.Symlink(self, filepath.Join(bin, "skillbus")))
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	terminal := func(script string, env ...string) *exec.Cmd {
		sh := exec.CommandContext(ctx, "sh", "-ec", script)
		sh.Dir, sh.WaitDelay = folder, time.Second
		sh.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, env...)
		return sh
	}

	dev := terminal(strings.Replace(blocks[0], "skillbus dev", "exec skillbus dev --port 0", 1))
	greeting, err := dev.StdoutPipe()
	must(err)
	dev.Stderr = t.Output()
	must(dev.Start())
	defer func() {
		cancel()
		_ = dev.Wait() // it was killed
	}()
	line, err := bufio.NewReader(greeting).ReadString('\n')
	must(err)

	out, err := terminal(strings.Join(blocks[1:], ""), "NATS_URL="+regexp.MustCompile(`nats://[\d.:]+`).FindString(line)).CombinedOutput()
	t.Logf("%s", out)
	must(err)
	for _, want := range []string{
		`20 agreed, 0 differed`, `Triggered +100%`, `1.1.0 +live +10% +1 +traffic 10%`,
		`(?s)auto, traffic 10%.*skillbus +1.1.0 +traffic 50%.*skillbus +1.1.0 +traffic 100%.*dana +1.1.0 +rollback +a drill.*dana +1.1.0 +promote`,
		`1.1.0 +live +0% +1 +rollback\ncalculate +1.0.0 +live +100%`, `1.1.0 +live +100% +1 +promote`,
	} {
		if !regexp.MustCompile(want).Match(out) {
			t.Errorf("the output lacks %s", want)
		}
	}
}
