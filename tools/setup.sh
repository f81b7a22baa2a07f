# Shared by tools/demo, tools/test, tools/fuzz and tools/lint, which source it. It moves to the checkout's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. If a step fails, install your system's versions of: $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing${sudo[*]:+ with sudo}: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes the virtual environment $1 hold the requirements in the file $2.
install_requirements() {
  cmp -s "$2" "$1/requirements.txt" && return
  install_packages python3-venv python3-dev
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
  cp "$2" "$1/requirements.txt"
}

# From now on, build/ includes the Python package.
enable_python() {
  install_requirements build/venv python/requirements.txt
  # CMake leaves this file in an environment that it has seen.
  if [[ -f build/CMakeCache.txt ]] && ! compgen -G 'build/venv/lib/*/*/opgrad.pth' >/dev/null; then
    cmake -S . -B build --log-level=WARNING
  fi
}

folder=build
settings=()

# From now on, `build` uses Clang with ASan and UBSan, in a folder of its own.
enable_sanitizers() {
  install_packages clang-19 libclang-rt-19-dev libomp-19-dev llvm-19
  install_requirements build/venv python/requirements.txt
  folder=build/sanitize
  settings=(-DOPGRAD_SANITIZE=ON -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19
    -DPython_EXECUTABLE="$PWD/build/venv/bin/python")
  # An allocation that is too large must fail as it does without ASan.
  export ASAN_OPTIONS=allocator_may_return_null=1:${ASAN_OPTIONS:-}
  export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
}

# Builds the given targets, or all, in $folder.
build() {
  local packages
  mapfile -t packages <tools/packages.txt
  install_packages "${packages[@]}"
  [[ -f $folder/build.ninja || -f $folder/Makefile ]] ||
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S . -B "$folder" --log-level=WARNING \
      "${settings[@]}"
  cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}"
}
