name: stall
version: 1.0.0
description: Take long enough to be cancelled.
side_effects: no_op
run:
  http: {url: "${BACKEND_URL}/echo?sleep=25s"}
required_env_vars: [BACKEND_URL]
