#!/bin/sh
# Runs its arguments unless a password is unfit. NATS would take an empty one as no password at all,
# reads each as a value of its configuration language, and gets them in URLs too.
unfit=$(env | grep '^[A-Z0-9_]*_PASSWORD=' | grep -Ev '^[^=]*=[A-Za-z][A-Za-z0-9]{15,}$' | cut -d= -f1)
if [ -n "$unfit" ]; then
  echo "$unfit: a password must be 16 or more letters and digits, and start with a letter" >&2
  exit 1
fi
exec "$@"
