package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillbus/skillbus/internal/launch"
)

type process struct{}

func (process) Run(console *launch.Console) error {
	in, out := json.NewDecoder(console.In), json.NewEncoder(console.Out)
	for {
		var call struct{ Arguments echoed }
		if err := in.Decode(&call); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := out.Encode(map[string]any{"status": "ok", "data": call.Arguments}); err != nil {
			return err
		}
	}
}

type mcpServer struct{}

func (mcpServer) Run(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "stub", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo", Description: "Return the text."},
		func(_ context.Context, _ *mcp.CallToolRequest, in echoed) (*mcp.CallToolResult, echoed, error) {
			return nil, in, nil
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}
