package deploy_test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/skillbus/skillbus/internal/session/store"
	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

const redisPassword = "hunter2"

// startRedis runs redis-server with a password and these further lines of configuration, and returns a client of it.
func startRedis(t *testing.T, config string, args ...string) *redis.Client {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is not on PATH")
	}
	port := freePort(t)
	config = fmt.Sprintf("bind 127.0.0.1\nport %d\nrequirepass %s\n%s\n", port, redisPassword, config)
	process := exec.CommandContext(t.Context(), "redis-server", append([]string{write(t, "redis.conf", []byte(config))}, args...)...)
	process.Dir, process.Stderr = t.TempDir(), t.Output()
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the end of the test has killed it
	c := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port), Password: redisPassword})
	t.Cleanup(func() { _ = c.Close() })
	eventually(t, "Redis answers", func() bool { return c.Ping(t.Context()).Err() == nil })
	return c
}

// keepsSnapshots wants an agent worker with this REDIS_URL to leave snapshots on each of the servers.
// That turns are answered would prove nothing, as they are without Redis too.
func keepsSnapshots(t *testing.T, url string, servers ...*redis.Client) {
	t.Helper()
	bed := testbed.New(t)
	bed.RedisURL, bed.App = url, "shop"
	bed.Agent("")
	c, err := store.Redis(url)
	must(t, err)
	defer c.Close()
	// A worker drops snapshots while Redis is slow to answer, so sessions go on talking until theirs is kept.
	eventually(t, "every session has a snapshot", func() bool {
		kept := true
		for i := range 8 {
			id := strconv.Itoa(i)
			if c.Get(t.Context(), store.SnapshotKey(wire.Session{App: bed.App, ID: id})).Err() != nil {
				kept = false
				bed.Say(id, "hello")
			}
		}
		return kept
	})
	for _, s := range servers {
		if keys, err := s.DBSize(t.Context()).Result(); keys == 0 {
			t.Errorf("%s holds no snapshot: %v", s, err)
		}
	}
}

// authoritiesRead is set once this process has read SSL_CERT_FILE, which it does only once.
var authoritiesRead bool

func TestRedisWithAPasswordAndTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does SSL_CERT_FILE name the trusted authorities")
	}
	if authoritiesRead {
		t.Skip("this process has read SSL_CERT_FILE already")
	}
	authoritiesRead = true
	authority := issue(t, "authority", nil)
	t.Setenv("SSL_CERT_FILE", authority.cert)
	host, port := issue(t, "redis", authority), freePort(t)
	s := startRedis(t, fmt.Sprintf("tls-port %d\ntls-cert-file %q\ntls-key-file %q\ntls-auth-clients no", port, host.cert, host.key))
	keepsSnapshots(t, fmt.Sprintf("rediss://:%s@127.0.0.1:%d", redisPassword, port), s)
}

func TestRedisSentinel(t *testing.T) {
	t.Parallel()
	master := startRedis(t, "")
	sentinel := startRedis(t, fmt.Sprintf("sentinel monitor main %s 1\nsentinel auth-pass main %s",
		strings.Replace(master.Options().Addr, ":", " ", 1), redisPassword), "--sentinel")
	keepsSnapshots(t, fmt.Sprintf("redis+sentinel://:%s@%s?master_name=main&password=%[1]s", redisPassword, sentinel.Options().Addr), master)
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	const half = 8192 // of the hash slots
	var nodes []*redis.Client
	var gossip int
	for i := range 2 {
		gossip = freePort(t)
		nodes = append(nodes, startRedis(t, fmt.Sprint("cluster-enabled yes\ncluster-port ", gossip)))
		must(t, nodes[i].ClusterAddSlotsRange(t.Context(), i*half, (i+1)*half-1).Err())
	}
	host, port, _ := strings.Cut(nodes[1].Options().Addr, ":")
	must(t, nodes[0].Do(t.Context(), "cluster", "meet", host, port, gossip).Err())
	for _, node := range nodes {
		eventually(t, "the cluster is whole", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	keepsSnapshots(t, fmt.Sprintf("redis+cluster://:%s@%s?addr=%s", redisPassword, nodes[0].Options().Addr, nodes[1].Options().Addr), nodes...)
}
