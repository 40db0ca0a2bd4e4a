// Command stub is the world around a benchmark: the scripted model, and skills that do next to nothing.
package main

import "github.com/skillbus/skillbus/internal/launch"

type commands struct {
	Serve   serve     `cmd:"" help:"Serve the model and the HTTP skills."`
	Process process   `cmd:"" help:"Be a process skill."`
	MCP     mcpServer `cmd:"" name:"mcp" help:"Be an MCP server."`
}

func main() { launch.Program{Name: "stub", Commands: &commands{}}.Main() }
