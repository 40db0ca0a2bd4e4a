// Package cli is the skillbus command. A command is a file here and a field of root.
// Its Run method may take a context.Context, the *launch.Console and the *root.
package cli

import (
	"log/slog"

	"github.com/skillbus/skillbus/internal/launch"
)

const description = `Runs skillbus on one machine, talks to it, and shows what it is doing.

Examples:

	skillbus dev --ask "What is 500 * 4?"
	skillbus dev --skills ./skills
	skillbus chat
	skillbus sessions list
	NATS_URL=nats://nats:4222 skillbus skills list --json`

type root struct {
	Dev       devCommand       `cmd:"" help:"Run all of skillbus in this process."`
	Gateway   gatewayCommand   `cmd:"" help:"Serve skillbus over HTTP."`
	Doctor    doctorCommand    `cmd:"" help:"Check each part, and say how to fix what fails."`
	Ask       askCommand       `cmd:"" help:"Send one request and print its reply."`
	Chat      chatCommand      `cmd:"" help:"Hold a conversation."`
	Batch     batchCommand     `cmd:"" help:"Run a file of requests on spare capacity."`
	Skills    skillsCommand    `cmd:"" help:"List, write, check and ship skills."`
	Sessions  sessionsCommand  `cmd:"" help:"List, show or erase sessions."`
	Approvals approvalsCommand `cmd:"" help:"List the calls that wait for approval."`
	Approve   approveCommand   `cmd:"" help:"Let a call run."`
	Deny      denyCommand      `cmd:"" help:"Refuse a call."`
	Tasks     tasksCommand     `cmd:"" help:"List the open tasks and pending calls."`
	Cancel    cancelCommand    `cmd:"" help:"End a request or a task."`
	Complete  completeCommand  `cmd:"" help:"Give a pending call its result."`

	launch.Common
}

// Program returns the command line.
func Program() launch.Program {
	return launch.Program{Name: "skillbus", Description: description, Commands: &root{}}
}

// logger writes for a person at a terminal.
func (r *root) logger(console *launch.Console) *slog.Logger {
	return slog.New(slog.NewTextHandler(console.Err, &slog.HandlerOptions{Level: r.LogLevel}))
}
