# Sourced by each script. All that it prints goes to stderr, and it is silent when up to date.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
deps=$root/.deps
venv=$deps/venv
build=$root/build
program=$build/bin/shapeproof

say() { echo "shapeproof set-up: $*" >&2; }
fail() {
  say "$@"
  exit 2
}

source "$root/scripts/lib/packages.sh"
use_unpacked

# With relative paths in its keys, the compiler cache also serves a clone in another folder.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CCACHE_COMPILERCHECK=content
# A service account may have no home to keep caches in.
[[ -w ${HOME:-} || -n ${XDG_CACHE_HOME:-} ]] || export XDG_CACHE_HOME=$deps/cache
# The CUDA Toolkit's installer leaves it off PATH.
if ! have nvcc && [[ -x /usr/local/cuda/bin/nvcc ]]; then PATH=$PATH:/usr/local/cuda/bin; fi

build_packages=(
  g++:g++ cmake:cmake ninja-build:ninja ccache:ccache
  python3-venv:venv libpython3-dev:python-headers ca-certificates:certificates
  libabsl-dev:absl/status/statusor.h
  libcli11-dev:CLI/CLI.hpp
  libdlpack-dev:dlpack/dlpack.h
  libgmock-dev:gmock/gmock.h
  libgtest-dev:gtest/gtest.h
  libhwy-dev:hwy/highway.h
  libprotozero-dev:protozero/pbf_reader.hpp
  libxxhash-dev:xxhash.h
  libzip-dev:zip.h
  nlohmann-json3-dev:nlohmann/json.hpp
)

make_venv() {
  find_python || fail "Python 3.11 or later, with its venv module, is needed"
  say "making a Python environment in $venv"
  rm -rf "$venv"
  if "$python" -c 'import ensurepip' 2>/dev/null && [[ $(type -P "$python") != "$unpacked"/* ]]; then
    "$python" -m venv "$venv"
  else
    "$python" -m venv --without-pip "$venv"
    local wheels=("$unpacked"/usr/share/python-wheels/pip-*.whl)
    # Debian's pip does not start without certificates in /etc, so it only fetches the usual pip.
    PYTHONPATH=${wheels[-1]} "$venv/bin/python" - <<'PYTHON' || fail "could not install pip"
import os, runpy, sys
from pip._vendor import certifi
if not os.path.exists(certifi.where()):
    certifi.where = lambda: os.environ["SSL_CERT_FILE"]
sys.argv = ["pip", "install", "--quiet", "--disable-pip-version-check", "--ignore-installed", "pip"]
runpy.run_module("pip", run_name="__main__")
PYTHON
  fi
  touch "$venv/ready"
}

# need_wheels GROUP...: installs requirements/GROUP.txt.
need_wheels() {
  [[ -e $venv/ready && -x $venv/bin/python ]] || make_venv
  local group wanted
  for group in "$@"; do
    wanted=$root/requirements/$group.txt
    [[ -e $venv/$group.txt && $(<"$wanted") == "$(<"$venv/$group.txt")" ]] && continue
    say "installing into $venv: $(paste -sd ' ' "$wanted")"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: \
      --requirement "$wanted" || fail "pip could not install $wanted"
    cp "$wanted" "$venv/$group.txt"
  done
}

# The programs that some tests compare with. Those tests skip without them.
need_test_tools() {
  need_packages "${build_packages[@]}" cvc5:cvc5 fish:fish dpkg-dev:dpkg-shlibdeps file:file
  if grep -qx ID=ubuntu /etc/os-release; then
    # Ubuntu has Chromium only as a snap.
    need_wheels test
    "$venv/bin/playwright" install --with-deps --no-shell chromium || fail "could not get Chromium"
  else
    need_packages chromium:chromium
  fi
  # TOSA's text and checks change with each LLVM, and neither distribution has 21.
  [[ -x $deps/mlir/bin/mlir-opt ]] && return
  have micromamba || fail "micromamba is needed on PATH, to get mlir-opt 21 from conda-forge"
  say "installing into $deps/mlir: mlir 21"
  micromamba create --quiet --yes --prefix "$deps/mlir" --override-channels --channel conda-forge \
    mlir=21 || fail "micromamba could not install mlir"
}

# configure [CMAKE_OPTION...]
configure() {
  need_packages "${build_packages[@]}"
  need_wheels build
  local z3=("$venv"/lib/python3*/site-packages/z3)
  local options=(
    -S "$root" -B "$build" -G Ninja "-DZ3_ROOT=${z3[0]}" "${unpacked_options[@]}"
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "-DPython_EXECUTABLE=$venv/bin/python"
  )
  local headers=("$unpacked"/usr/include/python3*/Python.h)
  if [[ -e ${headers[0]} ]]; then options+=("-DPython_INCLUDE_DIR=${headers[0]%/*}"); fi
  if have nvcc; then options+=(-DCMAKE_CUDA_COMPILER_LAUNCHER=ccache); fi
  local stamp=$build/setup-options
  if [[ ! -e $stamp || $(<"$stamp") != "${options[*]}" ]]; then
    # What CMake found for another folder or other packages no longer holds.
    rm -f "$build/CMakeCache.txt"
  elif (($# == 0)) && [[ -e $build/CMakeCache.txt && -e $build/build.ninja ]]; then
    return
  fi
  say "configuring $build"
  cmake --log-level=WARNING "${options[@]}" "$@" || fail "CMake failed"
  echo "${options[*]}" >"$stamp"
}

# compile TARGET...
compile() {
  # A dry run always counts the check of CMake's globs as work. So that check is really run first,
  # and the dry run is given a name for build.ninja under which Ninja does not try to remake it.
  ninja -C "$build" build.ninja &>/dev/null &&
    [[ $(ninja -C "$build" -f "$build/build.ninja" -n "$@" 2>&1) == *"no work to do"* ]] && return
  say "building; the first time takes some minutes"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" ||
    fail "the build failed"
}

# set_up STEP ARGUMENT...: runs one of the steps above, never at once with another script's, and
# away from the standard input and output of the program.
set_up() {
  mkdir -p "$deps" 2>/dev/null || true
  [[ -w $deps ]] || fail "cannot write to $deps; work in a copy of your own"
  {
    flock 9
    "$@"
  } </dev/null >&2 9>"$deps/lock"
}
