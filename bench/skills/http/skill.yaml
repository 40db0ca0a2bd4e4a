name: http
version: 1.0.0
description: Return the text.
side_effects: no_op
run:
  http: {url: "${BACKEND_URL}/echo"}
required_env_vars: [BACKEND_URL]
