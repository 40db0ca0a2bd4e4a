// Package console is the operators' web console: pages that are embedded in the binary, and the
// JSON that they read under the gateway's admin path. docs/console.md is its manual.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"sync"

	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/console/made"
	"github.com/skillbus/skillbus/internal/gateway"
	"github.com/skillbus/skillbus/internal/inspect"
	"github.com/skillbus/skillbus/internal/rollout"
)

//go:embed web
var web embed.FS

// Trusted types make the browser itself refuse to turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

type console struct {
	inspect.Inspector
	operator rollout.Operator
	config   *config.Config
	store    made.Store
	policy   made.Policy
}

// Run is [gateway.Run] with the console mounted. It also serves the skills made there, which connect by nats.
func Run(ctx context.Context, front gateway.Options, nats bus.Options, policy made.Policy) error {
	defer front.Listener.Close()
	b := front.Bus
	skills, err := catalog.Open(ctx, b)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer skills.Close()
	store, err := made.Open(ctx, b)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	serving.Go(func() { made.Server{NATS: nats, Store: store, Catalog: skills, Policy: policy}.Run(ctx) })

	c := &console{inspect.Inspector{Bus: b, Catalog: skills}, rollout.Operator{Bus: b, Catalog: skills}, front.Config, store, policy}
	front.Admin, front.Pages = c.api(), pages()
	return gateway.Run(ctx, front)
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func pages() http.Handler {
	root, _ := fs.Sub(web, "web") // fails only for a malformed name
	files := http.FileServerFS(root)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
	return mux
}
