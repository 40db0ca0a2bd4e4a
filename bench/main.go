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
	"time"

	"github.com/skillbus/skillbus/internal/launch"
)

const description = `Builds skillbus, runs it on loopback with throw-away data, and prints tables in Markdown.

Examples:

	go -C bench run .
	go -C bench run . wide scale --repeat 3
	go -C bench run . soak --soak 10m`

var scenarios = map[string]func(*bench, context.Context){
	"soak": (*bench).soak,
}

// bench is one run: its flags, the programs that it built, and what it has measured.
type bench struct {
	Scenarios []string `arg:"" optional:"" enum:"soak" default:"soak" help:"Any of ${enum} (default: ${default})."`

	Only     string        `placeholder:"TEXT" help:"Run only the trials whose name contains this."`
	Warmup   time.Duration `default:"2s" help:"Time under load before each measurement."`
	Duration time.Duration `default:"6s" help:"Length of each measurement."`
	Repeat   int           `default:"1" help:"Run everything this many times, and report medians."`
	Sync     bool          `default:"true" negatable:"" help:"Whether NATS syncs before it acknowledges, in wide, scale and soak."`
	Soak     time.Duration `default:"1h" help:"Length of the soak."`
	Rate     int           `default:"200" help:"Turns a second in the soak."`
	JSON     string        `name:"json" type:"path" placeholder:"FILE" help:"Also write the figures to this file."`
	Profiles string        `type:"path" placeholder:"DIR" help:"Write CPU profiles of the workers and NATS here. It slows them a little."`

	bin    string
	report report
}

func main() {
	log.SetFlags(log.Ltime)
	launch.Program{Name: "bench", Description: description, Commands: &bench{}}.Main()
}

// Validate is called once the flags are parsed.
func (b *bench) Validate() error {
	if b.Duration <= 0 || b.Soak <= 0 || b.Rate <= 0 || b.Repeat <= 0 {
		return errors.New("--duration, --soak, --rate and --repeat must be above zero")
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
