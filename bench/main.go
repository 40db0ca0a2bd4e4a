// Command bench measures skillbus, and other durable runtimes beside it. README.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/launch"
)

const description = `Builds skillbus, runs it on loopback with throw-away data, and prints tables in Markdown.

Examples:

	go -C bench run .
	go -C bench run . wide scale --repeat 3
	go -C bench run . soak --soak 10m`

var scenarios = map[string]func(*bench, context.Context){
	"peers": (*bench).peers, "targets": (*bench).targets, "wide": (*bench).wide, "scale": (*bench).scale, "soak": (*bench).soak,
}

// bench is one run: its flags, the programs that it built, and what it has measured.
type bench struct {
	Scenarios []string `arg:"" optional:"" enum:"peers,targets,wide,scale,soak" help:"Any of ${enum} (default: peers and targets)."`

	Only     *regexp.Regexp `placeholder:"REGEXP" help:"Run only the trials whose table and name, as logged, match this regular expression."`
	Warmup   time.Duration  `default:"2s" help:"Time under load before each measurement."`
	Duration time.Duration  `default:"6s" help:"Length of each measurement."`
	Repeat   int            `default:"1" help:"Run everything this many times, and report medians."`
	Sync     bool           `default:"true" negatable:"" help:"Whether NATS syncs before it acknowledges, in wide, scale and soak."`
	Soak     time.Duration  `default:"1h" help:"Length of the soak."`
	Rate     int            `default:"200" help:"Turns a second in the soak."`
	Turns    int            `default:"1000" help:"Length of the longest session in wide."`
	Sessions int            `default:"1000000" help:"The most sessions stored in wide."`
	JSON     string         `name:"json" type:"path" placeholder:"FILE" help:"Also write the figures to this file."`
	Profiles string         `type:"path" placeholder:"DIR" help:"Write CPU and allocation profiles of the workers and NATS here. It slows them a little."`

	Postgres string `env:"BENCH_POSTGRES" default:"postgres" group:"Peers' servers" help:"PostgreSQL, with initdb beside it."`
	Restate  string `env:"BENCH_RESTATE" default:"restate-server" group:"Peers' servers" help:"Restate's server."`
	Temporal string `env:"BENCH_TEMPORAL" default:"temporal" group:"Peers' servers" help:"Temporal's command line."`

	bin    string
	report report
}

func main() {
	log.SetFlags(log.Ltime)
	launch.Program{Name: "bench", Description: description, Commands: &bench{}}.Main()
}

// Validate is called once the flags are parsed.
func (b *bench) Validate() error {
	if len(b.Scenarios) == 0 {
		b.Scenarios = []string{"peers", "targets"}
	}
	if b.Duration <= 0 || b.Soak <= 0 || b.Rate <= 0 || b.Repeat <= 0 {
		return errors.New("--duration, --soak, --rate and --repeat must be above zero")
	}
	if b.Turns < 20 || b.Sessions < 100 {
		return errors.New("--turns must be at least 20, and --sessions at least 100")
	}
	return nil
}

// Run prints what was measured even if it is interrupted, and fails if any turn did.
func (b *bench) Run(ctx context.Context, console *launch.Console) (err error) {
	if b.bin, err = os.MkdirTemp("", "skillbus-bench-bin"); err != nil {
		return err
	}
	defer os.RemoveAll(b.bin)
	if err := build(ctx, b.bin); err != nil {
		return err
	}
	b.report.Setup = b.describe(ctx)
	for range b.Repeat {
		for _, name := range b.Scenarios {
			scenarios[name](b, ctx)
		}
	}
	if slices.Contains(b.Scenarios, "peers") || slices.Contains(b.Scenarios, "targets") {
		b.report.judge()
	}
	fmt.Fprint(console.Out, b.report.markdown())
	return errors.Join(b.report.save(b.JSON), b.report.err(), ctx.Err())
}

// build makes the product's programs from its own module, so that the peers' libraries have no say in them.
func build(ctx context.Context, bin string) error {
	log.Print("building")
	for _, args := range [][]string{
		{"-C", "..", "build", "-o", bin, "./cmd/..."},
		{"build", "-o", bin, "./stub"},
		{"build", "-o", filepath.Join(bin, "nats-server"), "github.com/nats-io/nats-server/v2"},
	} {
		if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s from the bench folder: %w\n%s", args[len(args)-1], err, out)
		}
	}
	return nil
}
