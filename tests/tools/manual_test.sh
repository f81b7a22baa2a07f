#!/usr/bin/env bash
# Fails if the operator manual is stale. Arguments: the command, and the checkout.
set -euo pipefail
"$1" ops --markdown | diff -u "$2/docs/operators.md" - ||
  { echo "Run: build/opgrad ops --markdown > docs/operators.md" >&2 && exit 1; }
