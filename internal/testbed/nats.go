package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/skillbus/skillbus/internal/embedded"
)

// NATS starts a server with these options that lasts as long as the test.
func NATS(t testing.TB, o *server.Options) *server.Server {
	t.Helper()
	if o.StoreDir == "" {
		o.StoreDir = t.TempDir()
	}
	s, err := embedded.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	return s
}

// Cluster starts three servers that each store up to maxStore bytes, or with 0 what the disk
// allows, and returns the URL of one once they have a leader.
func Cluster(t testing.TB, maxStore int64) string {
	t.Helper()
	routes, servers := []int{FreePort(t), FreePort(t), FreePort(t)}, make([]*server.Server, 3)
	for i := range routes {
		o := Node(i, routes)
		o.JetStreamMaxStore = maxStore
		servers[i] = NATS(t, o)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := Poll(ctx, func() error {
		if !slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) }) {
			return errors.New("the cluster has not formed")
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return servers[0].ClientURL()
}

// Node returns the options of one server of a cluster whose servers meet at these ports.
func Node(i int, routes []int) *server.Options {
	urls := make([]string, len(routes))
	for j, port := range routes {
		urls[j] = fmt.Sprint("nats://127.0.0.1:", port)
	}
	return &server.Options{ServerName: fmt.Sprint("n", i), Routes: server.RoutesFromStr(strings.Join(urls, ",")),
		Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: routes[i]}}
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	l := listen(t)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}
