//go:build unix

package faults

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/testbed"
)

var enabled = flag.Bool("faults", false, "run the tests that start and break real processes")

// bin holds the programs, built once for all tests.
var bin string

// nodeVariable makes the test binary a NATS server, which can then be killed like any process.
const nodeVariable = "FAULTS_NATS_NODE"

// metaLeaderSubject is answered with its name by the server that leads the cluster.
const metaLeaderSubject = "faults.leader"

type node struct {
	Port, Index int
	Routes      []int
	Dir         string
}

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch spec := os.Getenv(nodeVariable); {
	case spec != "":
		err = serveNATS(spec)
	case *enabled:
		if bin, err = os.MkdirTemp("", "skillbus-faults"); err != nil {
			break
		}
		defer os.RemoveAll(bin)
		build := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "../../cmd/...")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		defer os.Exit(1)
		return
	}
	m.Run()
}

func serveNATS(spec string) error {
	var n node
	if err := json.Unmarshal([]byte(spec), &n); err != nil {
		return err
	}
	o := &server.Options{}
	if len(n.Routes) > 1 {
		o = testbed.Node(n.Index, n.Routes)
	}
	o.Port, o.StoreDir = n.Port, n.Dir
	s, err := embedded.Start(o)
	if err != nil {
		return err
	}
	conn, err := nats.Connect("", nats.InProcessServer(s))
	if err != nil {
		return err
	}
	if _, err = conn.Subscribe(metaLeaderSubject, func(m *nats.Msg) {
		if s.JetStreamIsLeader() {
			_ = m.Respond([]byte(s.Name()))
		}
	}); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // which ends with the test's process
	return io.EOF
}

// process is a child that can be killed and started again. A test that fails shows the end of its log.
type process struct {
	t    *testing.T
	make func() *exec.Cmd
	cmd  *exec.Cmd
}

func newProcess(t *testing.T, env []string, path string, args ...string) *process {
	t.Helper()
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	p := &process{t: t, make: func() *exec.Cmd {
		cmd := exec.Command(path, args...)
		cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = env, dir, log, log
		return cmd
	}}
	t.Cleanup(func() {
		p.kill()
		log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() && len(text) > 0 {
			t.Logf("%s:\n%s", filepath.Base(path), text[max(len(text)-3000, 0):])
		}
	})
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	p.cmd = p.make()
	_, err := p.cmd.StdinPipe()
	must(p.t, err)
	must(p.t, p.cmd.Start())
	return p
}

func (p *process) signal(s os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
}

// kill is kill -9.
func (p *process) kill() {
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}

// terminate sends SIGTERM and wants exit status 0.
func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	must(p.t, p.cmd.Wait())
}

// residentMB is the memory that the process holds, as the system counts it.
func (p *process) residentMB() float64 {
	p.t.Helper()
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
	if err != nil {
		p.t.Skipf("measuring memory needs ps: %v", err)
	}
	kilobytes, err := strconv.ParseFloat(string(bytes.TrimSpace(out)), 64)
	must(p.t, err)
	return kilobytes / 1024
}

// natsServers describes a server, or a cluster, without starting it.
func natsServers(t *testing.T, n int) (servers []*process, url string) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	routes, urls := make([]int, n), make([]string, n)
	for i := range routes {
		routes[i] = testbed.FreePort(t)
	}
	for i := range routes {
		port := testbed.FreePort(t)
		spec, err := json.Marshal(node{Port: port, Index: i, Routes: routes, Dir: t.TempDir()})
		must(t, err)
		servers, urls[i] = append(servers, newProcess(t, []string{nodeVariable + "=" + string(spec)}, self)), fmt.Sprint("nats://127.0.0.1:", port)
	}
	return servers, strings.Join(urls, ",")
}
