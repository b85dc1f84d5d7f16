#!/bin/sh
# Blocks a call whose JSON holds any line of refused.txt.
if grep -qFf "$(dirname "$0")/refused.txt"; then
  echo "That command could destroy work." >&2
  exit 2
fi
