name: nap
version: 1.0.0
description: Return the text after a while.
side_effects: no_op
concurrency: 4
run:
  http: {url: "${BACKEND_URL}/echo?sleep=100ms"}
required_env_vars: [BACKEND_URL]
