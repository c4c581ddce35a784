# shellcheck shell=bash
# Shared by the scripts in this directory and by .ci/run. Source it; do not run it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/coexec
# Every script needs this, since it may reconfigure a build directory in which scripts/test enabled the tests.
PATH=$PATH:$CACHE/promtool

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Answers -h and --help with the comment at the top of the running script.
help_if_asked() {
  [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
  sed -n '1d; /^#/!q; s/^# \?//p' "$0"
  exit
}

# For a check with no options but --deep: sets `deep` to true or false, and `names` to the other arguments.
# shellcheck disable=SC2034 # The caller reads them.
read_check_arguments() {
  help_if_asked "$@"
  deep=false names=()
  local argument
  for argument; do
    case $argument in
      --deep) deep=true ;;
      -*) die "there is no option '$argument'. See $0 --help." ;;
      *) names+=("$argument") ;;
    esac
  done
}

# The same, and sets `seed` from --seed N (default: 1).
read_seeded_arguments() {
  local others=()
  seed=1
  while (($#)); do
    if [[ $1 == --seed ]]; then
      seed=${2:-}
      [[ $seed =~ ^[1-9][0-9]{0,8}$ ]] || die "--seed takes a number from 1 to 999999999."
      shift
    else
      others+=("$1")
    fi
    shift
  done
  read_check_arguments "${others[@]}"
}

# run_each COMMAND NAME...: runs `COMMAND NAME` for each, up to its first error, and then fails if any did.
run_each() {
  local command=$1 name status failed_names=()
  shift
  for name; do
    say "$name"
    # Bash ignores `set -e` in any command whose status is tested, so the status is read afterwards.
    set +e
    (
      set -e
      "$command" "$name"
    )
    status=$?
    ((status == 0)) || failed_names+=("$name")
    set -e
  done
  ((${#failed_names[@]} == 0)) || die "these failed: ${failed_names[*]}"
  say "These passed: $*"
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# One unreachable source fails the update, though the others may have all that is needed.
refresh_package_lists() {
  as_root apt-get update -qq >&2 || say "Could not refresh every package list; trying with what there is."
}

# ensure_packages PKG...: installs those Debian packages that are missing.
ensure_packages() {
  if ! command -v apt-get >/dev/null; then
    say "There is no apt here, so nothing is installed. This needs your system's equivalent of: $*"
    return
  fi

  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0

  local install=(apt-get install -y --no-install-recommends "${missing[@]}")
  ((EUID == 0)) || command -v sudo >/dev/null ||
    die "packages are missing and there is no sudo. As root, run: apt-get update && ${install[*]}"

  say "Installing missing packages: ${missing[*]}"
  refresh_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive "${install[@]}" -qq -o DPkg::Lock::Timeout=120 >/dev/null ||
    die "could not install: ${missing[*]}"
}

# conda_forge install|update PREFIX ARGUMENT...: runs micromamba on PREFIX, which the first install creates.
conda_forge() {
  local action=$1 prefix=$2
  shift 2
  [[ -d $prefix/conda-meta ]] || action=create
  micromamba "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# list_missing_conda_packages PREFIX PACKAGE[=VERSION]...: prints those that PREFIX lacks, one on each line.
list_missing_conda_packages() {
  local package version
  for package in "${@:2}"; do
    if [[ $package == *=* ]]; then version="${package#*=}[.-]"; else version='[0-9]'; fi
    compgen -G "$1/conda-meta/${package%=*}-$version*.json" >/dev/null || echo "$package"
  done
}

# ensure_promtool: Debian ships the tool only with a server that starts when installed, so just unpack it.
ensure_promtool() {
  local home=$CACHE/promtool
  if command -v promtool >/dev/null; then return; fi
  if ! command -v apt-get >/dev/null; then
    say "There is no apt here. The tests need Prometheus's promtool on PATH."
    return
  fi

  say "Unpacking promtool from Debian's prometheus into $home"
  mkdir -p "$home"
  refresh_package_lists
  (
    cd "$home" && apt-get download -qq prometheus >&2 &&
      dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract --strip-components=3 ./usr/bin/promtool &&
      rm prometheus_*.deb
  ) || die "could not unpack promtool."
}

# Exports CXX, which defaults to g++. meson.build checks its version.
select_compiler() {
  export CXX=${CXX:-g++}
  command -v "${CXX%% *}" >/dev/null || die "the compiler '$CXX' was not found. Install GCC 16, or set CXX."
}

# Installs Clang and exports it as CXX. By default it would use the libstdc++ of Debian's GCC, which is too old,
# so these flags select that of g++, both at compile time and at run time.
select_clang() {
  local gcc_directory libstdcxx
  ensure_packages clang-22
  gcc_directory=$(realpath "$(g++ -print-file-name=.)")
  libstdcxx=$(realpath "$(g++ -print-file-name=libstdc++.so)")
  export CXX="clang++-22 --gcc-install-dir=$gcc_directory"
  CXX+=" --start-no-unused-arguments -Wl,-rpath,${libstdcxx%/*} --end-no-unused-arguments"
}

# The same, with the runtimes for sanitizers and coverage, and llvm-22, which has the symbolizer.
select_clang_with_runtimes() {
  ensure_packages clang-22 libclang-rt-22-dev llvm-22
  select_clang
}

# ensure_toolchain library|tests: installs the packages that this part needs, and selects the compiler.
ensure_toolchain() {
  local packages=(meson ninja-build pkg-config libboost-dev liburing-dev)
  [[ $1 == library ]] || packages+=(libasio-dev libboost-test-dev libspdlog-dev libssl-dev curl wrk)
  ensure_packages "${packages[@]}"
  [[ $1 == library ]] || ensure_promtool
  command -v meson >/dev/null || die "meson is not installed."
  select_compiler
}

# build_dir [NAME]: BUILD_DIR, or else build-NAME. The name defaults to the compiler's, which leaves a plain
# `meson setup build` alone.
build_dir() {
  local name=${1:-$(basename "${CXX%% *}")}
  realpath -m "${BUILD_DIR:-$ROOT/build-${name//[^[:alnum:].+-]/_}}"
}

# Shows a command's output only if it fails.
run_quietly() {
  local output
  output=$("$@" 2>&1) || die "this failed: $*"$'\n'"$output"
}

# configure DIR OPTION...: configures or reconfigures a build directory for CXX.
configure() {
  local dir=$1 mode=() option values=()
  shift
  say "Configuring $dir with $CXX"
  if [[ -f $dir/build.ninja && $(cat "$dir/compiler.txt" 2>/dev/null) == "$CXX" ]]; then
    mode=(--reconfigure)
    # Meson 1.0's `setup --reconfigure` silently ignores some options, such as b_sanitize and cpp_args.
    for option; do [[ $option != -D* ]] || values+=("$option"); done
    run_quietly meson configure "$dir" "${values[@]}"
  elif [[ -f $dir/build.ninja ]]; then
    # Meson reads CXX only in an empty or wiped directory.
    mode=(--wipe)
  fi
  run_quietly meson setup "${mode[@]}" "$@" "$dir" "$ROOT"
  printf '%s\n' "$CXX" >"$dir/compiler.txt"
}

# build_check NAME PROGRAM...: builds those programs of tests/NAME, and sets `check_dir` to their directory.
build_check() {
  local name=$1 dir
  shift
  ensure_toolchain tests
  dir=$(build_dir "$name")
  configure "$dir" -Dtests=enabled -Dchecks="$name"
  ninja -C "$dir" "${@/#/tests/$name/}"
  # shellcheck disable=SC2034 # The caller reads it.
  check_dir=$dir/tests/$name
}
