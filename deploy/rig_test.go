package deploy_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/internal/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for a state that nothing announces.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	tick, late := time.Tick(20*time.Millisecond), time.After(30*time.Second)
	for !holds() {
		select {
		case <-tick:
		case <-late:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func freePort(t *testing.T) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func write(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func startNATS(t *testing.T, o *server.Options) *server.Server {
	t.Helper()
	s, err := embedded.Start(o)
	must(t, err)
	t.Cleanup(func() { stopNATS(s) })
	return s
}

func stopNATS(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

func dial(t *testing.T, address string) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(address)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// at is the bed with its workers and its client at another NATS address.
func at(t *testing.T, bed *testbed.Bed, address string) *testbed.Bed {
	t.Helper()
	moved := *bed
	moved.T, moved.NATSURL = t, address
	var err error
	moved.Client, err = client.New(dial(t, address))
	must(t, err)
	t.Cleanup(moved.Client.Close)
	return &moved
}

func password(user string) string { return "p0123456789abcdef" + user }

func passwordVariable(user string) string { return strings.ToUpper(user) + "_PASSWORD" }

// configure copies the shipped NATS configuration, adds the app bank as apps.conf says to, and
// sets every password. It returns the path of cluster.conf.
func configure(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("nats")))
	apps, err := os.ReadFile("nats/apps.conf")
	must(t, err)
	bank := strings.NewReplacer("shop", "bank", "SHOP", "BANK").Replace(string(apps))
	must(t, os.WriteFile(filepath.Join(dir, "apps.conf"), append(apps, bank...), 0o600))
	for _, user := range []string{"route", "system", "agent", "gateway", "operator", "skills", "shop", "bank"} {
		t.Setenv(passwordVariable(user), password(user))
	}
	t.Setenv("SERVER_NAME", "nats-0")
	t.Setenv("ROUTES", "[]")
	return filepath.Join(dir, "cluster.conf")
}

// cluster is three servers that differ from those of the manifests only in addresses and folders.
type cluster []*server.Server

func startCluster(t *testing.T) (c cluster) {
	t.Helper()
	file := configure(t)
	ports := []int{freePort(t), freePort(t), freePort(t)}
	var routes []string
	for _, port := range ports {
		routes = append(routes, fmt.Sprintf(`"nats://route:%s@127.0.0.1:%d"`, password("route"), port))
	}
	t.Setenv("ROUTES", "["+strings.Join(routes, ", ")+"]")
	for i, port := range ports {
		t.Setenv("SERVER_NAME", fmt.Sprint("nats-", i))
		o, err := server.ProcessConfigFile(file)
		must(t, err)
		o.Port, o.HTTPPort, o.StoreDir = 0, 0, t.TempDir()
		o.Cluster.Host, o.Cluster.Port = "127.0.0.1", port
		c = append(c, startNATS(t, o))
	}
	eventually(t, "the cluster has a leader and three members", func() bool {
		return len(c[0].JetStreamClusterPeers())+len(c[1].JetStreamClusterPeers())+len(c[2].JetStreamClusterPeers()) == len(c)
	})
	return c
}

// url puts agent workers, skill workers and apps on different servers, so that all traffic crosses routes.
func (c cluster) url(user string) string {
	s := c[map[string]int{"skills": 1, "shop": 2, "bank": 2}[user]]
	return (&url.URL{Scheme: "nats", User: url.UserPassword(user, password(user)), Host: s.Addr().String()}).String()
}
