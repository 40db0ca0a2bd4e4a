name: mcp
version: 1.0.0
description: Return the text.
side_effects: no_op
run:
  mcp: {command: [stub, mcp]}
