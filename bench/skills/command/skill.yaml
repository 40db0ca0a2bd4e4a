name: command
version: 1.0.0
description: Return the call.
side_effects: no_op
run:
  command: [cat]
