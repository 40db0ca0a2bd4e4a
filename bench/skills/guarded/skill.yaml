name: guarded
version: 1.0.0
description: Return the text, as a write that needs approval.
side_effects: write
run:
  http: {url: "${BACKEND_URL}/once"}
required_env_vars: [BACKEND_URL]
