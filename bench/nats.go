package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// natsServer is where one server is found.
type natsServer struct{ url, monitor string }

// startNATS starts one server, or a cluster. Every setting but the sync is the server's default.
func (r *rig) startNATS(ctx context.Context, l layout) []natsServer {
	nodes := max(l.nodes, 1)
	routes := make([]string, nodes)
	for i := range routes {
		routes[i] = r.address()
	}
	servers := make([]natsServer, nodes)
	for i := range servers {
		name, listen, monitor := fmt.Sprint("nats", i), r.address(), r.address()
		servers[i] = natsServer{"nats://" + listen, "http://" + monitor}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n", name, listen, monitor, filepath.Join(r.dir, name))
		if l.sync {
			config += "sync_interval: always\n"
		}
		config += "}\n"
		if nodes > 1 {
			config += fmt.Sprintf("cluster {name: bench, listen: %q, routes: [\"nats://%s\"]}\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		pprof := ""
		if r.Profiles != "" {
			pprof = r.address()
			config += "prof_port: " + port(pprof) + "\n"
		}
		program, args := filepath.Join(r.bin, "nats-server"), []string{"--config", r.write(name+".conf", config)}
		if l.traced {
			program, args = "strace", slices.Concat(r.straceArgs(), []string{program}, args)
		}
		r.start("nats", program, args...).pprof = pprof
		r.awaitListener(ctx, listen)
	}
	return servers
}
