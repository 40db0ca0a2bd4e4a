// Package launch is what the three programs share: settings, logging, signals and exit codes.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/skillbus/skillbus/internal/config"
)

// Program is a command line, described by a kong struct. Its Run methods may take a
// context.Context and a *Console.
type Program struct {
	Name, Description string
	Commands          any
}

// Console is where a command reads and writes.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
}

// ErrReported ends a program with status 1 when it has already said why.
var ErrReported = errors.New("failed")

// Main runs the program as this process, and exits. Settings come from flags, then the
// environment, then .env. The first SIGTERM or interrupt ends the context; a second ends the process.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	paceGC()
	if err := config.LoadDotEnv(".env"); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		os.Exit(1)
	}
	os.Exit(p.Run(ctx, os.Args[1:], &Console{os.Stdin, os.Stdout, os.Stderr}))
}

// Run returns the exit status: 0, 1 for a failure, or 2 for a command line that makes no sense.
func (p Program) Run(ctx context.Context, args []string, console *Console) int {
	helped := false
	parser := kong.Must(p.Commands, kong.Name(p.Name), kong.Description(p.Description),
		kong.Writers(console.Out, console.Err), kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true}),
		kong.Vars{"version": p.Name + " " + Version()},
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(console))
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		fmt.Fprintf(console.Err, "%s: %v\nSee %[1]s --help.\n", p.Name, err)
		return 2
	}
	if err = command.Run(); err == nil {
		return 0
	}
	if !errors.Is(err, ErrReported) {
		fmt.Fprintf(console.Err, "%s: %v\n", p.Name, err)
	}
	return 1
}

// Version is the module version that the program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
