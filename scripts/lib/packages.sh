# Gets Debian packages: with apt where we may, and by unpacking them under .deps/ where we may not.

unpacked=$deps/root
unpacked_libraries=$unpacked/usr/lib/$(uname -m)-linux-gnu

# Sets $python to a Python that is new enough for the pinned wheels and can make a venv.
find_python() {
  local pip_wheels=("$unpacked"/usr/share/python-wheels/pip-*.whl) needs="sys, ensurepip"
  [[ -e ${pip_wheels[0]} ]] && needs="sys, venv"
  for python in /usr/bin/python3 python3; do
    "$python" -c "import $needs; sys.exit(sys.version_info < (3, 11))" 2>/dev/null && return
  done
  return 1
}

have_python_headers() {
  local python=$venv/bin/python folder
  [[ -x $python ]] || find_python || return
  folder=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  [[ -e $folder/Python.h || -e $unpacked$folder/Python.h ]]
}

# A PROBE is a command, a header, a file's whole path, or one of the three special cases below.
have() {
  case $1 in
    venv) [[ -x $venv/bin/python ]] || find_python ;;
    python-headers) have_python_headers ;;
    certificates) [[ -s /etc/ssl/certs/ca-certificates.crt || -s $deps/certificates.pem ]] ;;
    /*) [[ -e $1 ]] ;;
    *.h | *.hpp)
      [[ -e /usr/include/$1 || -e /usr/local/include/$1 || -e $unpacked/usr/include/$1 ]]
      ;;
    *) type -P "$1" >/dev/null ;;
  esac
}

# Points the tools, CMake and the programs that we link at what was unpacked, if anything was.
use_unpacked() {
  unpacked_options=()
  [[ -d $unpacked ]] || return 0
  if [[ :$PATH: != *:$unpacked/usr/bin:* ]]; then
    export PATH=$unpacked/usr/bin:$PATH
    export LD_LIBRARY_PATH=$unpacked_libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
  if [[ -s $deps/certificates.pem ]]; then
    export SSL_CERT_FILE=${SSL_CERT_FILE:-$deps/certificates.pem}
    export PIP_CERT=${PIP_CERT:-$deps/certificates.pem}
  fi
  # The old kind of run path also serves the libraries that our libraries need.
  unpacked_options=(
    "-DCMAKE_PREFIX_PATH=$unpacked/usr"
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags \"-Wl,-rpath,$unpacked_libraries\""
    "-DCMAKE_SHARED_LINKER_FLAGS=-Wl,--disable-new-dtags \"-Wl,-rpath,$unpacked_libraries\""
  )
  if [[ -x $unpacked/usr/bin/g++ ]]; then
    unpacked_options+=(
      "-DCMAKE_CXX_COMPILER=$unpacked/usr/bin/g++"
      "-DCMAKE_CXX_FLAGS=\"--sysroot=$unpacked\""
    )
  fi
  if [[ -x $unpacked/usr/bin/gcc ]]; then
    unpacked_options+=(
      "-DCMAKE_C_COMPILER=$unpacked/usr/bin/gcc"
      "-DCMAKE_C_FLAGS=\"--sysroot=$unpacked\""
    )
  fi
}

may_use_sudo() {
  [[ -z ${SHAPEPROOF_NO_SUDO:-} ]] && have sudo || return 1
  sudo -n true 2>/dev/null && return
  [[ -t 2 && " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]] && sudo -v
}

install_with_apt() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One broken source fails the update, though the others may have all that we need.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# Fetches packages, and what they need that is not installed, with package lists of our own.
download_packages() {
  mkdir -p "$deps/apt/lists/partial" "$deps/apt/cache/archives/partial"
  cat >"$deps/apt/config" <<CONFIG
Dir::State::Lists "$deps/apt/lists";
Dir::Cache "$deps/apt/cache";
Debug::NoLocking "true";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONFIG
  local apt=(apt-get -qq -c "$deps/apt/config")
  "${apt[@]}" update || true
  "${apt[@]}" install -y --download-only --no-install-recommends "$@" >/dev/null
}

# Unpacked files expect their dependencies beside them. Links stand in for those that are installed.
link_installed_files() {
  local link target system_libraries=${unpacked_libraries#"$unpacked"}
  while IFS= read -r -d '' link; do
    target=$unpacked$(readlink "$link")
    if [[ -e $target && $target != "$link" && ! -L $target ]]; then ln -sfn "$target" "$link"; fi
  done < <(find "$unpacked/usr" -type l -lname '/*' -print0)

  link_missing "$unpacked_libraries" "$system_libraries"/*.so.*
  if [[ -x $unpacked/usr/bin/g++ ]]; then
    link_missing "$unpacked" /lib64
    link_missing "$unpacked_libraries" "$system_libraries"/*.{a,o,so}
    link_missing "$unpacked/usr" /usr/include
    link_missing "$unpacked/usr/lib" /usr/lib/gcc
    link_missing "$unpacked/usr/libexec" /usr/libexec/gcc
  fi
}

# link_missing FOLDER PATH...: mirrors each PATH in FOLDER, and replaces nothing.
link_missing() {
  mkdir -p "$1"
  cp --recursive --symbolic-link --no-clobber --target-directory "$@" 2>/dev/null || true
}

unpack_packages() {
  download_packages "$@" || return
  mkdir -p "$unpacked_libraries"
  ln -sfn usr/lib "$unpacked/lib"
  local package
  for package in "$deps"/apt/cache/archives/*.deb; do
    [[ -e $package ]] || continue
    # The C library only works with the loader that it was installed with.
    if [[ ${package##*/} != libc6_* ]]; then
      dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$unpacked" || return
    fi
    rm "$package"
  done
  link_installed_files
  if ! have certificates; then
    cat "$unpacked"/usr/share/ca-certificates/mozilla/*.crt >"$deps/certificates.pem"
  fi
  use_unpacked
}

# Prints the packages among PACKAGE:PROBE... whose probe finds nothing.
missing_packages() {
  local entry
  for entry in "$@"; do
    have "${entry#*:}" || echo "${entry%%:*}"
  done
}

# need_packages PACKAGE:PROBE...
need_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  have apt-get || fail "there is no apt here; install your system's equivalents of: ${missing[*]}"

  if ((EUID == 0)) || may_use_sudo; then
    say "installing with apt: ${missing[*]}"
    install_with_apt "${missing[@]}" || fail "apt could not install: ${missing[*]}"
  else
    say "no root access, so unpacking into $unpacked: ${missing[*]}"
    unpack_packages "${missing[@]}" || true
  fi

  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  fail "some packages are still missing (Debian 12 or Ubuntu 24.04, or later, is needed)." \
    "Ask an administrator to run: apt-get install ${missing[*]}"
}
