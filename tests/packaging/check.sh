#!/usr/bin/env bash
# Usage: check.sh BUILD_FOLDER [install|fetch|deb|new_op|examples]...
#
# Gets opgrad in each of these ways, by default the first three, and then builds and tests a user's
# project outside the checkout. The last two are other projects, against an installed opgrad.

set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
shift
(($# > 0)) || set -- install fetch deb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Makes the opgrad under the prefix $1 the one that the shell and CMake find.
use_prefix() {
  export PATH="$1/bin:$PATH" CMAKE_PREFIX_PATH="$1${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
  if grep -rlF -e "$checkout" -e "$build" --include='*.cmake' "$1"; then
    echo "These installed files refer to the checkout." >&2
    exit 1
  fi
  ldd "$1/bin/opgrad" | grep -F libopgrad.so | grep -F "$1"
}

install_and_move() {
  cmake --install "$build" --prefix "$PWD/first" >/dev/null
  mv first "moved here"
  use_prefix "$PWD/moved here"
}

# Builds and tests the project in the folder $1. Other arguments go to cmake.
build_and_test() {
  cmake -S "$1" -B "$1/build" "${@:2}"
  cmake --build "$1/build" --parallel 2
  ctest --test-dir "$1/build" --output-on-failure --no-tests=error
}

# The project whose operator is registered, tested and trained with.
check_project() {
  cp -r "$checkout/tests/packaging/project" .
  build_and_test project "$@"
  local test cases
  cases=$(ctest --test-dir project/build --show-only)
  for test in 'my_operators\.bent$' 'Bent\.' 'train$'; do grep "$test" <<<"$cases"; done
}

check_install() {
  install_and_move
  check_project
}

check_fetch() {
  # A repository of the files as they are now, committed or not.
  git init --quiet --bare --initial-branch=main opgrad.git
  local git=(git --git-dir=opgrad.git --work-tree="$checkout" -c user.name=test -c user.email=)
  "${git[@]}" add --all -- :/
  # With Make, and with the build folder inside the clone as it is in a checkout, ccache already has
  # the library's objects.
  "${git[@]}" update-index --add --cacheinfo "100644,$("${git[@]}" hash-object -w /dev/null),build/empty"
  mkdir -p fetched/opgrad-src/build
  ln -s opgrad-src/build fetched/opgrad-build
  "${git[@]}" commit --quiet --no-gpg-sign --no-verify --message=Snapshot
  if command -v ccache >/dev/null; then
    export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD
  fi
  check_project -G "Unix Makefiles" -DURL="file://$PWD/opgrad.git" -DOPGRAD_ONNX=OFF \
    -DFETCHCONTENT_BASE_DIR="$PWD/fetched"
}

# Installing it would need root, so it is unpacked, and dpkg is asked if its needs are met.
check_deb() {
  cpack --config "$build/CPackConfig.cmake" -B "$PWD"
  local depends
  depends=$(dpkg-deb --field opgrad_*.deb Depends)
  grep libdnnl <<<"$depends"
  dpkg-checkbuilddeps -I -d "$depends" -c "" /dev/null
  dpkg-deb --extract opgrad_*.deb root
  use_prefix "$PWD/root/usr"
  local bytes
  bytes=$(stat --dereference --format=%s "$(find root -name libopgrad.so)")
  echo "The stripped library has $bytes bytes."
  ((bytes < 10000000))
  check_project
}

check_new_op() {
  install_and_move
  opgrad new-op my_op
  build_and_test my_op
  opgrad check --plugin=my_op/build/libmy_op.so
  ctest --test-dir my_op/build --output-on-failure --no-tests=error --tests-regex '^my_op\.my_op$'
}

check_examples() {
  install_and_move
  cp -r "$checkout/examples/custom_operators" .
  build_and_test custom_operators
}

for way in "$@"; do
  mkdir "$scratch/$way"
  (cd "$scratch/$way"; "check_$way")
  echo "$way: passed"
done
