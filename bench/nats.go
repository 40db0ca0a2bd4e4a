package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// natsServer is where one server is found.
type natsServer struct{ url, monitor string }

// startNATS starts one server, or a cluster. Every setting but the sync is the server's default.
func (r *rig) startNATS(ctx context.Context, nodes int, sync bool) []natsServer {
	routes := make([]string, nodes)
	for i := range routes {
		routes[i] = r.address()
	}
	servers := make([]natsServer, nodes)
	for i := range servers {
		name, listen, monitor := fmt.Sprint("nats", i), r.address(), r.address()
		servers[i] = natsServer{"nats://" + listen, "http://" + monitor}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n", name, listen, monitor, filepath.Join(r.dir, name))
		if sync {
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
		r.start("nats", "nats-server", "--config", r.write(name+".conf", config)).pprof = pprof
		r.awaitListener(ctx, listen)
	}
	return servers
}
