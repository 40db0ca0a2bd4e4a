name: process
version: 1.0.0
description: Return the text.
side_effects: no_op
run:
  process: [stub, process]
