#!/usr/bin/env bash
# Where they cannot install, tools/demo and tools/test say what to install, and do so last.

set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin" "$work/tools"
cp "$(dirname "$0")"/../../tools/{demo,test,setup.sh,packages.txt} "$work/tools"
for program in bash cmp dirname fold nproc sed; do
  ln -s "$(command -v $program)" "$work/bin"
done

for script in demo test; do
  if output=$(PATH=$work/bin "$work/tools/$script" 2>&1); then
    echo "tools/$script passed with no compiler." >&2
    exit 1
  fi
  advice=$(sed -n '/There is no apt here/,$p' <<<"$output")
  echo "$advice"
  while read -r package; do
    grep -qwF "$package" <<<"$advice"
  done <"$work/tools/packages.txt"
done
