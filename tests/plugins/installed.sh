#!/bin/bash
# Usage: installed.sh new_op|examples BUILD_FOLDER
#
# Installs opgrad outside the checkout, moves it, and builds and tests a user's project against it.

set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cmake --install "$build" --prefix "$work/first" >/dev/null
prefix="$work/moved here"
mv first "$prefix"
export PATH="$prefix/bin:$PATH"
if grep -rlF -e "$checkout" -e "$build" --include='*.cmake' "$prefix"; then
  echo "These installed files refer to the checkout." >&2
  exit 1
fi
ldd "$prefix/bin/opgrad" | grep -F "libopgrad.so" | grep -F "$prefix"

if [[ $1 == new_op ]]; then
  opgrad new-op my_op
  cd my_op
  cmake -S . -B build
  cmake --build build
  opgrad check --plugin=build/libmy_op.so
  ctest --test-dir build --output-on-failure --no-tests=error --tests-regex '^my_op\.my_op$'
else
  cp -r "$checkout/examples/custom_operators" .
  cd custom_operators
  cmake -S . -B build
  cmake --build build
fi
ctest --test-dir build --output-on-failure --no-tests=error
