# Gets system packages with apt or, for a user who cannot, the whole toolchain with micromamba.

conda=$deps/conda

# DEBIAN_PACKAGE:PROBE
build_packages=(
  g++:g++ cmake:cmake ninja-build:ninja ccache:ccache
  python3-venv:venv libpython3-dev:python-headers
  libabsl-dev:absl/status/statusor.h
  libcli11-dev:CLI/CLI.hpp
  libdlpack-dev:dlpack/dlpack.h
  libgmock-dev:gmock/gmock.h
  libgtest-dev:gtest/gtest.h
  libprotozero-dev:protozero/pbf_reader.hpp
  libre2-dev:re2/re2.h
  libxxhash-dev:xxhash.h
  libzip-dev:zip.h
  nlohmann-json3-dev:nlohmann/json.hpp
)
# The same from conda-forge. Its libraries need its own compiler, so they come all together.
conda_packages=(
  gxx=13 cmake ninja ccache python=3.12
  libabseil cli11 dlpack gmock gtest protozero re2 xxhash libzip nlohmann_json
)

# Sets $python to a Python that is new enough for the pinned wheels and can make a venv.
find_python() {
  for python in "$venv/bin/python" "$conda/bin/python3" /usr/bin/python3 python3; do
    "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
  done
  return 1
}

# A PROBE is a command, a header, a file's whole path, or one of the two special cases below.
have() {
  case $1 in
    venv) find_python ;;
    python-headers)
      find_python &&
        [[ -e $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
      ;;
    /*) [[ -e $1 ]] ;;
    *.h | *.hpp) [[ -e /usr/include/$1 || -e /usr/local/include/$1 ]] ;;
    *) type -P "$1" >/dev/null ;;
  esac
}

# Sets $missing to the packages among PACKAGE:PROBE... whose probe finds nothing. Fails if any does.
have_all() {
  local entry
  missing=()
  for entry in "$@"; do have "${entry#*:}" || missing+=("${entry%%:*}"); done
  ((${#missing[@]} == 0))
}

may_use_apt() {
  have apt-get || return
  ((EUID == 0)) && return
  [[ -z ${SHAPEPROOF_NO_SUDO:-} ]] && have sudo || return
  sudo -n true 2>/dev/null && return
  [[ -t 2 && " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]] && sudo -v
}

apt_advice() {
  echo "An administrator can install them with:"
  echo "  apt-get update && apt-get install ${missing[*]}"
}

# need_packages PACKAGE:PROBE...
need_packages() {
  have_all "$@" && return
  may_use_apt || fail "some packages are missing, and apt cannot be used here. $(apt_advice)"
  say "installing with apt: ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One broken source fails the update, though the others may have all that we need.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null && have_all "$@" ||
    fail "could not install ${missing[*]}; Debian 12 or Ubuntu 24.04, or later, is needed"
}

# conda_create FOLDER PACKAGE...
conda_create() {
  say "installing into $1: ${*:2}"
  rm -rf "$1"
  [[ -w ${HOME:-} ]] || local -x HOME=$deps
  micromamba create --log-level error --yes --override-channels --channel conda-forge \
    --prefix "$@" >/dev/null
}

need_toolchain() {
  [[ -e $conda/ready && $(<"$conda/ready") == "${conda_packages[*]}" ]] && return
  if have_all "${build_packages[@]}" || may_use_apt; then
    need_packages "${build_packages[@]}"
  elif have micromamba; then
    conda_create "$conda" "${conda_packages[@]}" ||
      fail "micromamba could not get the packages. $(apt_advice)"
    rm -rf "$venv"
    echo "${conda_packages[*]}" >"$conda/ready"
  else
    fail "some packages are missing. Without root, put micromamba on PATH and try again." \
      "$(apt_advice)"
  fi
}

# private_apt FOLDER ARCHITECTURE ARGUMENT...: apt-get with lists and downloads of its own in
# FOLDER, for a system on which nothing is installed. It needs no root.
private_apt() {
  mkdir -p "$1"/{lists,archives}/partial
  touch "$1/status"
  apt-get -qq -o "Dir::State=$1" -o "Dir::State::status=$1/status" -o "Dir::Cache=$1" \
    -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o APT::Sandbox::User=root "${@:3}"
}

# unpack_packages FOLDER ARCHITECTURE PACKAGE...: with all that they depend on.
unpack_packages() {
  [[ -e $1/ready && $(<"$1/ready") == "${*:3}" ]] && return
  say "unpacking into $1: ${*:3}"
  rm -rf "$1"
  private_apt "$1/apt" "$2" update || true
  private_apt "$1/apt" "$2" install -y --download-only --no-install-recommends "${@:3}" ||
    fail "could not download ${*:3}"
  find "$1/apt" -name '*.deb' -exec dpkg-deb --extract {} "$1" \;
  rm -rf "$1/apt"
  echo "${*:3}" >"$1/ready"
}
