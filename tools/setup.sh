# Shared by tools/demo, tools/test, tools/fuzz and tools/lint, which source it. It moves to the
# checkout's root, and installs tools/packages.txt.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

mapfile -t packages <tools/packages.txt
unchecked=()

# Said last, where it is not lost among the errors of the step that failed.
advise_without_apt() {
  (($? != 0)) || return 0
  echo "
There is no apt here, so nothing was installed. If a package is missing, install your system's
versions of these Debian packages, or use conda-forge as docs/install.md shows:" >&2
  fold -s -w 96 <<<"${unchecked[*]}" | sed 's/^/  /' >&2
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    unchecked+=("$@")
    trap advise_without_apt EXIT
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
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "Packages are missing, and there is no sudo. As root, run:" >&2
    echo "  apt-get update && apt-get install ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing${sudo[*]:+ with sudo}: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_packages "${packages[@]}"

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
  [[ -f $folder/build.ninja || -f $folder/Makefile ]] ||
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S . -B "$folder" --log-level=WARNING \
      "${settings[@]}"
  cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}"
}
