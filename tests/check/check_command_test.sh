#!/usr/bin/env bash
# Runs `opgrad check` on operators that misbehave. Arguments: the command, and their plug-in.
set -euo pipefail
# One operator here crashes on purpose, and the command must see that signal rather than ASan.
export ASAN_OPTIONS=handle_segv=0:${ASAN_OPTIONS:-}
opgrad=$1
plugin=--plugin=$2
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
unset OPGRAD_MAX_ISA

# check STATUS ARGUMENT...: exits with STATUS, and leaves what it printed in the file `output`.
check() {
  local status=0
  "$opgrad" check "${@:2}" >output 2>&1 || status=$?
  [[ $status == "$1" ]] || { echo "FAILED: check ${*:2} gave $status" && cat output && exit 1; }
}

# holds FILE PATTERN...
holds() {
  for pattern in "${@:2}"; do
    grep -qE -- "$pattern" "$1" || { echo "FAILED: $1 lacks $pattern" && cat "$1" && exit 1; }
  done
}

check 1 "$plugin" crashes exits throws_markup needs_vectors well_behaved --junit=report.xml
holds output '^crashes .*FAILED' 'example 1 \(X float64 \[2\]\): it crashed' 'it exited with 0' \
  'no vectors' '^well_behaved +ok +ok' '^1 passed, 4 failed'
holds report.xml 'tests="5" failures="4"' \
  '&#60;/failure&#62; &#38; &#34;]]&#62;&#34; \\x01 \\xff é'

check 1 "$plugin" hangs --timeout=0.2
holds output 'did not finish in 0.2 s'
check 0 "$plugin" --backend=reference
holds output '^6 passed, 0 failed \(reference'
check 0 softmax softmax_grad --seed=5 --seeds=2
holds output '^1 passed' 'seed 5 to 6'
check 1 sofmax
holds output 'Did you mean "softmax"'
check 1 relu --seeds=0
holds output 'at least 1'
