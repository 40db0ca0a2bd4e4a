package main

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/ingress"
	"github.com/restatedev/sdk-go/server"

	"github.com/skillbus/skillbus/internal/model/chat"
)

const restateConfig = `base-dir = %q
disable-telemetry = true
default-num-partitions = 1
log-filter = "warn"
listen-mode = "tcp"
bind-ip = "127.0.0.1"
bind-port = %s
advertised-host = "127.0.0.1"
[ingress]
bind-address = %q
[admin]
bind-address = %q
disable-web-ui = true
[log-server]
rocksdb-disable-wal-fsync = %[5]t
[bifrost.local]
rocksdb-disable-wal-fsync = %[5]t
`

// startRestate serves a virtual object for each session, with the model calls in Run blocks and
// the tools as calls to another service.
func startRestate(ctx context.Context, r *rig, s setting) (work, error) {
	program, err := r.find(ctx, r.Restate, "github.com/restatedev/sdk-go")
	if err != nil {
		return nil, err
	}
	entrance, admin, handlers := r.address(), r.address(), r.address()
	config := fmt.Sprintf(restateConfig, filepath.Join(r.dir, "restate"), port(r.address()), entrance, admin, !s.sync)
	r.start("restate", program, "--no-logo", "--config-file", r.write("restate.toml", config))

	m := r.startModel(ctx)
	handle := func(ctx restate.ObjectContext, user string) (string, error) {
		return steps{
			model: func(history []chat.Message) (chat.Message, error) {
				return restate.Run(ctx, func(ctx restate.RunContext) (chat.Message, error) { return m.next(ctx, history) })
			},
			tool: func(arguments string) (func() (string, error), error) {
				future := restate.Service[string](ctx, "Tools", "calculate").RequestFuture(arguments)
				return func() (string, error) { return future.Response() }, nil
			},
		}.reply(user)
	}
	tool := func(ctx restate.Context, arguments string) (string, error) { return calculate(ctx, arguments) }
	endpoint := server.NewRestate().WithLogger(warnings(ctx), true).
		Bind(restate.NewObject("Session").Handler("turn", restate.NewObjectHandler(handle))).
		Bind(restate.NewService("Tools").Handler("calculate", restate.NewServiceHandler(tool)))
	go func() { r.fail(endpoint.Start(ctx, handlers)) }()

	client := ingress.NewClient("http://"+entrance, ingress.WithHttpClient(web))
	ask := func(ctx context.Context, t *turn) error {
		return t.checkStandard(ingress.Object[string, string](client, "Session", t.session, "turn").Request(ctx, t.standard()))
	}
	return ask, eventually(ctx, func(ctx context.Context) error {
		_, err := fetch(ctx, http.MethodPost, "http://"+admin+"/deployments", strings.NewReader(`{"uri":"http://`+handlers+`"}`))
		return err
	})
}
