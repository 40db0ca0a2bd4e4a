#!/bin/sh
# Ask and wait, run a skill with no model, then erase the session.
set -eu
session="${SKILLBUS_URL:-http://127.0.0.1:8080}/v1/apps/shop/sessions/from-curl"
key="Authorization: Bearer ${SKILLBUS_KEY:-none}"

curl -sS --fail-with-body -H "$key" "$session/requests" -d '{"message": "What is 500 * 4?"}'
curl -sS --fail-with-body -H "$key" "$session/requests" -d '{"skill": "calculate", "arguments": {"expression": "6 * 7"}}'
curl -sS --fail-with-body -H "$key" -X DELETE "$session"
