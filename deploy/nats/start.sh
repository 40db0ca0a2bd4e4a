#!/bin/sh
# Runs its arguments unless a password is unfit. NATS would take an empty one as no password at all,
# reads each as a value of its configuration language, and gets them in URLs too.
for name in $(env | grep '^[A-Z0-9_]*_PASSWORD=' | cut -d= -f1); do
  # On one line, so that the line break that often ends a secret made from a file counts too.
  if ! printenv "$name" | tr '\n' ' ' | grep -Eq '^[A-Za-z][A-Za-z0-9]{15,} $'; then
    echo "$name: a password must be 16 or more letters and digits, and start with a letter, with no line break" >&2
    exit 1
  fi
done
exec "$@"
