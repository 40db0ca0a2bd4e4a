name: effect
version: 1.0.0
description: Return the text, as a write that must not repeat.
side_effects: write
approval: none
run:
  http: {url: "${BACKEND_URL}/once"}
required_env_vars: [BACKEND_URL]
